/** Links one source's detections over time. A candidate becomes a numbered track once it is confirmed. */
import { isCentredIn, type Box } from "../box.js";
import { Motion, type Fit } from "./motion.js";

/** Two points lie on any line, so a third is the first evidence of a flight. */
const LEAST_SIGHTINGS = 3;
/** In seconds. Noise outlasts a frame in compressed video, so a fast camera must not confirm sooner than a slow one. */
const CONFIRM_AFTER = 0.25;
/** In seconds: how long a track may be sought and not found, as behind a pole or a branch. */
const LOSE_AFTER = 1;
/** In seconds. After so long with no frame at all, nothing says that a target is the same one. */
export const LONGEST_BLINDNESS = 5;
/** In lengths of the target. A box this near to where it was expected is taken for it, since cameras jolt. */
const NEAR = 2;

export interface Sighting {
  readonly box: Box;
  readonly class: string;
}

export interface TrackEvent extends Sighting {
  readonly event: "confirmed" | "lost";
  readonly track: number;
  /** In the source's seconds. `box` is from `lastSeen`. */
  readonly firstSeen: number;
  readonly lastSeen: number;
}

export interface Tracked<T> {
  /** Those of a confirmed track have its number, from 1. */
  readonly detections: (T & { readonly track?: number })[];
  readonly events: TrackEvent[];
}

interface Target {
  readonly motion: Motion;
  last: Sighting;
  firstSeen: number;
  lastSeen: number;
  sightings: number;
  /** Frames that were searched without finding it. Dropped frames are no evidence either way. */
  misses: number;
  wasInLastFrame: boolean;
  track?: number;
}

const isConfirmed = ({ track }: Target) => track !== undefined;

function eventOf(event: TrackEvent["event"], { track, last, firstSeen, lastSeen }: Target): TrackEvent {
  return { event, track: track!, class: last.class, box: last.box, firstSeen, lastSeen };
}

/** NMS lets two boxes on one tiny target through, as their IoU is low. */
function areOneTarget(a: Sighting, b: Sighting): boolean {
  return a.class === b.class && (isCentredIn(a.box, b.box) || isCentredIn(b.box, a.box));
}

/** Pairs each target with at most one box, cheapest pair first. */
function assign<T extends Sighting>(
  targets: readonly Target[],
  boxes: readonly T[],
  accepts: (fit: Fit, target: Target, box: T) => boolean,
): Map<T, Target> {
  const pairs = targets.flatMap((target) =>
    boxes.flatMap((box) => {
      const fit = box.class === target.last.class ? target.motion.fit(box.box) : undefined;
      return fit && accepts(fit, target, box) ? { target, box, cost: fit.cost } : [];
    }),
  );
  const [chosen, taken] = [new Map<T, Target>(), new Set<Target>()];
  for (const { target, box } of pairs.sort((a, b) => a.cost - b.cost)) {
    if (chosen.has(box) || taken.has(target)) continue;
    chosen.set(box, target);
    taken.add(target);
  }
  return chosen;
}

/** A hidden track's likely region soon covers much of the sky, where one noisy box would carry it off. */
function continues({ distance, isLikely, isAlike }: Fit, target: Target): boolean {
  if (!isConfirmed(target)) return isLikely;
  return (isAlike && distance <= NEAR) || (isLikely && target.wasInLastFrame);
}

export class Tracker {
  private targets: Target[] = [];
  private time?: number;
  private numbered = 0;

  /** Takes each searched frame's detections, best first, and its time in seconds. */
  update<T extends Sighting>(detections: readonly T[], time: number): Tracked<T> {
    const elapsed = time - (this.time ?? time);
    this.time = time;
    // Where recordings were joined, time may also jump back.
    const events = this.remove(() => elapsed > LONGEST_BLINDNESS || elapsed < -LOSE_AFTER);
    for (const { motion } of this.targets) motion.advance(Math.max(0, elapsed));

    const owners = this.match(detections, time);
    const seen = new Set(owners.values());
    for (const target of this.targets) {
      target.wasInLastFrame = seen.has(target);
      if (!target.wasInLastFrame) target.misses++;
    }
    events.push(
      ...this.confirm(time),
      ...this.remove((target) => {
        if (!isConfirmed(target) && target.misses > target.sightings) return true;
        return !target.wasInLastFrame && time - target.lastSeen > LOSE_AFTER;
      }),
    );
    const numbered = detections.map((found) => {
      const track = owners.get(found)?.track;
      return track === undefined ? found : { ...found, track };
    });
    return { detections: numbered, events };
  }

  /** Tracks choose first, then candidates, and a box that is left starts a candidate. */
  private match<T extends Sighting>(detections: readonly T[], time: number): Map<T, Target> {
    const owners = new Map<T, Target>();
    const isFree = (found: T) => ![...owners.keys()].some((taken) => areOneTarget(found, taken));
    const record = (found: T, target: Target) => {
      owners.set(found, target);
      [target.last, target.lastSeen] = [found, time];
      target.sightings++;
    };
    for (const [found, target] of assign(this.targets.filter(isConfirmed), detections, continues)) {
      target.motion.correct(found.box);
      record(found, target);
    }
    const candidates = this.targets.filter((target) => !isConfirmed(target));
    for (const [found, target] of assign(candidates, detections.filter(isFree), continues)) {
      if (!isFree(found)) continue;
      target.motion.correct(found.box);
      record(found, target);
    }
    for (const found of detections) {
      if (!isFree(found)) continue;
      const motion = new Motion(found.box);
      const target = { motion, last: found, firstSeen: time, lastSeen: time, sightings: 0, misses: 0 };
      this.targets.push({ ...target, wasInLastFrame: true });
      record(found, this.targets.at(-1)!);
    }
    return owners;
  }

  /** A candidate that began where a hidden track may have gone takes over its number, and raises no second alarm. */
  private confirm(time: number): TrackEvent[] {
    const proven = this.targets
      .filter((target) => !isConfirmed(target) && target.wasInLastFrame)
      .filter(({ sightings, firstSeen }) => sightings >= LEAST_SIGHTINGS && time - firstSeen >= CONFIRM_AFTER)
      .map((target) => ({ ...target.last, target }));
    const hidden = assign(
      this.targets.filter((target) => isConfirmed(target) && !target.wasInLastFrame),
      proven,
      ({ distance, isLikely, isAlike }, { lastSeen }, { target }) =>
        lastSeen < target.firstSeen && (isLikely || (isAlike && distance <= 2 * NEAR)),
    );
    const replaced = new Set(hidden.values());
    this.targets = this.targets.filter((target) => !replaced.has(target));
    return proven.flatMap((candidate) => {
      const [{ target }, earlier] = [candidate, hidden.get(candidate)];
      target.track = earlier?.track ?? ++this.numbered;
      target.firstSeen = earlier?.firstSeen ?? target.firstSeen;
      return earlier ? [] : eventOf("confirmed", target);
    });
  }

  private remove(isGone: (target: Target) => boolean): TrackEvent[] {
    const lost = this.targets.filter((target) => isConfirmed(target) && isGone(target));
    this.targets = this.targets.filter((target) => !isGone(target));
    return lost.map((target) => eventOf("lost", target));
  }
}
