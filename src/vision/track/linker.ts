/**
 * Links one source's detections into tracks, and gathers each class's evidence along them.
 * Nothing here knows the level at which a track alarms, so one pass over a video serves every level.
 */
import type { CameraMotion } from "../camera.js";
import type { EvidenceRule } from "../model.js";
import { Flutter } from "./flutter.js";
import { Grid } from "./grid.js";
import { Motion, type Fit } from "./motion.js";
import { sightingsOf, type Seen, type Sighting } from "./sightings.js";
import { weightOf } from "./weight.js";

/** Two points lie on any line, so a third is the first evidence of a flight. */
const LEAST_SIGHTINGS = 3;
/** In seconds. Noise outlasts a frame in compressed video, so a fast camera must not confirm sooner than a slow one. */
const LEAST_AGE = 0.25;
/** In seconds: how long a track may be sought and not found, as behind a pole or a branch. */
const LOSE_AFTER = 1;
/** In seconds. After so long with no frame at all, nothing says that a target is the same one. */
export const LONGEST_BLINDNESS = 5;
/** In lengths of the target. A hidden track takes only a box this near to where it was expected. */
const NEAR = 2;
/** In lengths: how far a jolt of the camera may move a target from one frame to the next. */
const JOLT = 4;
/** Below this share of a track's best score, a box may be clutter, and does not keep the track alive. */
const FAINT = 1 / 3;
/** The deviation of a target's score between two sightings. */
const FLICKER = 0.25;
/** However far apart frames are, no single one makes up more of the evidence than this. */
const MOST_WEIGHT = 0.5;

export class Track<T extends Seen> {
  motion: Motion;
  /** For each class, a leaky mean of its score over time. It starts at 0, and a miss counts as 0. */
  readonly evidence = new Map<string, number>();
  readonly flutter = new Flutter();
  /** In seconds. `last` is from `lastSeen`; `lastClear` leaves out the faint sightings. */
  lastSeen: number;
  lastClear: number;
  /** Whether it has been seen often and long enough to be more than noise. */
  isEstablished = false;
  sightings = 1;
  /** Frames that were searched without finding it, in all and in a row. Dropped frames are no evidence either way. */
  misses = 0;
  missesInARow = 0;
  private bestScore: number;
  /** The track that vanished nearby in the very frame in which this one began. */
  joltedFrom?: Track<T>;

  constructor(
    public last: Sighting<T>,
    readonly firstSeen: number,
  ) {
    this.motion = new Motion(last.box);
    this.lastSeen = this.lastClear = firstSeen;
    this.bestScore = last.score;
    this.flutter.see(last.spread, firstSeen);
  }

  isClear({ score }: Sighting<T>): boolean {
    return score >= FAINT * this.bestScore;
  }

  see(sighting: Sighting<T>, time: number): void {
    [this.last, this.lastSeen, this.missesInARow] = [sighting, time, 0];
    if (this.isClear(sighting)) this.lastClear = time;
    this.bestScore = Math.max(this.bestScore, sighting.score);
    this.flutter.see(sighting.spread, time);
    this.sightings++;
  }

  addEvidence(name: string, amount: number): void {
    this.evidence.set(name, (this.evidence.get(name) ?? 0) + amount);
  }
}

type Accepts<T extends Seen> = (fit: Fit, track: Track<T>, sighting: Sighting<T>) => boolean;

/** Gives each track at most one of the `free` sightings, cheapest pair first, and takes those out of `free`. */
function assign<T extends Seen>(tracks: readonly Track<T>[], free: Set<Sighting<T>>, accepts: Accepts<T>) {
  const grid = new Grid([...free]);
  const pairs = tracks.flatMap((track) =>
    grid.centredIn(track.motion.reach(JOLT)).flatMap((sighting) => {
      const fit = track.motion.fit(sighting.box);
      const cost = fit.cost + ((sighting.score - track.last.score) / FLICKER) ** 2;
      return accepts(fit, track, sighting) ? { track, sighting, cost } : [];
    }),
  );
  const chosen = new Map<Track<T>, Sighting<T>>();
  for (const { track, sighting } of pairs.sort((a, b) => a.cost - b.cost)) {
    if (!chosen.has(track) && free.delete(sighting)) chosen.set(track, sighting);
  }
  return chosen;
}

/** A hidden track's likely region soon covers much of the sky, where noise or another object would take its place. */
function continues<T extends Seen>({ distance, isLikely, isAlike }: Fit, track: Track<T>, sighting: Sighting<T>) {
  if (!track.isEstablished) return isLikely && (track.isClear(sighting) || distance <= NEAR);
  return (isAlike && distance <= NEAR) || (isLikely && track.missesInARow === 0 && track.isClear(sighting));
}

export interface Linked<T extends Seen> {
  /** The tracks that this frame shows. */
  readonly seen: Track<T>[];
  readonly ended: Track<T>[];
}

export class Linker<T extends Seen> {
  private tracks: Track<T>[] = [];
  private time?: number;

  constructor(
    private readonly rule: EvidenceRule,
    private readonly classes: readonly string[],
  ) {}

  /** Takes each searched frame's detections, its time in seconds, and the camera's motion if that is known. */
  update(detections: readonly T[], time: number, camera?: CameraMotion): Linked<T> {
    const jump = time - (this.time ?? time);
    // Where recordings were joined, time may also jump back.
    const cut = jump > LONGEST_BLINDNESS || jump < -LOSE_AFTER ? this.endAll() : [];
    const elapsed = Math.max(0, jump);
    const weight = Math.min(MOST_WEIGHT, 1 - Math.exp(-elapsed / this.rule.seconds));
    this.time = time;
    for (const { motion, evidence } of this.tracks) {
      motion.advance(elapsed, camera);
      for (const [name, value] of evidence) evidence.set(name, (1 - weight) * value);
    }
    this.match(new Set(sightingsOf(detections)), time, weight);
    this.establish(time);
    const ended = this.end((track) =>
      !track.isEstablished && track.misses > track.sightings ? true : time - track.lastClear > LOSE_AFTER,
    );
    return { seen: this.tracks.filter(({ missesInARow }) => missesInARow === 0), ended: [...cut, ...ended] };
  }

  endAll(): Track<T>[] {
    return this.end(() => true);
  }

  /** Established tracks choose first, then the others, and a sighting that is left starts a track. */
  private match(free: Set<Sighting<T>>, time: number, weight: number): void {
    for (const isEstablished of [true, false]) {
      const tracks = this.tracks.filter((track) => track.isEstablished === isEstablished);
      const chosen = assign(tracks, free, continues);
      for (const track of tracks) {
        const sighting = chosen.get(track);
        if (!sighting) {
          track.misses++;
          track.missesInARow++;
          continue;
        }
        track.motion.correct(sighting.box);
        track.see(sighting, time);
        for (const [name, { score, box }] of sighting.byClass) {
          const counts = weightOf(this.rule, this.classes.indexOf(name), box, track.flutter.level);
          track.addEvidence(name, weight * score * counts);
        }
      }
    }
    const begun = new Map([...free].map((sighting) => [sighting, new Track(sighting, time)]));
    const vanished = this.tracks.filter((track) => track.isEstablished && track.missesInARow === 1);
    const jolted = assign(vanished, free, (fit, track, to) => fit.isAlike && fit.distance <= JOLT && track.isClear(to));
    for (const [track, sighting] of jolted) begun.get(sighting)!.joltedFrom = track;
    this.tracks.push(...begun.values());
  }

  /** One box may be noise, so a jolted track moves to its new place only once that has lasted. */
  private establish(time: number): void {
    const merged = new Set<Track<T>>();
    for (const track of this.tracks) {
      if (track.isEstablished || track.missesInARow > 0) continue;
      track.isEstablished = track.sightings >= LEAST_SIGHTINGS && time - track.firstSeen >= LEAST_AGE;
      if (!track.isEstablished) continue;
      const earlier = track.joltedFrom;
      track.joltedFrom = undefined;
      if (!earlier || earlier.lastSeen >= track.firstSeen || time - earlier.lastClear > LOSE_AFTER) continue;
      earlier.motion = track.motion;
      earlier.see(track.last, time);
      for (const [name, value] of track.evidence) earlier.addEvidence(name, value);
      merged.add(track);
    }
    this.end((track) => merged.has(track));
  }

  private end(isGone: (track: Track<T>) => boolean): Track<T>[] {
    const gone = this.tracks.filter(isGone);
    this.tracks = this.tracks.filter((track) => !isGone(track));
    return gone;
  }
}
