/** Chooses the frames of video that are worth a person's time: doubtful ones, unlike each other. It holds no pixels. */
import { mean } from "../../base/lists.js";
import { centreOf, sideOf } from "../../vision/box.js";
import type { NamedDetection } from "../../vision/detector.js";
import type { Frame } from "../../vision/frame.js";

/** A frame's look is its mean level in so many cells a side, each read at so many points a side. */
const [CELLS, POINTS] = [12, 4];
/** Each of these makes a frame no copy of another: a mean change of level in the cells, as a share of their range... */
const OTHER_LOOK = 0.08;
/** ...or a target that is so many of its lengths from any of its class. */
const OTHER_PLACE = 4;
/** Beyond this, frames are simply unlike. */
const MOST_DISTANCE = 3;
/** What a frame with no doubt is still worth, where the most doubtful is worth this and 1. */
const PLAIN_WORTH = 0.3;

export interface Candidate {
  readonly look: readonly number[];
  readonly detections: readonly NamedDetection[];
  /** From 0 to 1, which a score at its threshold has. */
  readonly doubt: number;
}

export function lookOf({ data, width, height, channels }: Frame): number[] {
  const along = (cell: number, point: number, side: number) =>
    Math.floor(((cell + (point + 0.5) / POINTS) * side) / CELLS);
  return Array.from({ length: CELLS ** 2 }, (_, cell) => {
    let total = 0;
    for (let point = 0; point < POINTS ** 2; point++) {
      const row = along(Math.floor(cell / CELLS), Math.floor(point / POINTS), height);
      total += data[(row * width + along(cell % CELLS, point % POINTS, width)) * channels]!;
    }
    return total / POINTS ** 2;
  });
}

export const doubtOf = (score: number, threshold: number) =>
  score < threshold ? score / threshold : (1 - score) / (1 - threshold || 1);

/** How far the target of `a` that has moved most lies from those of `b`. */
function moved(a: Candidate, b: Candidate): number {
  const apart = a.detections.map(({ box, class: name }) => {
    const [x, y] = centreOf(box);
    const others = b.detections.filter((other) => other.class === name).map((other) => centreOf(other.box));
    return Math.min(...others.map(([across, down]) => Math.hypot(x - across, y - down))) / Math.max(1, sideOf(box));
  });
  return Math.max(0, ...apart);
}

/** Below 1, the two are near copies. */
function distance(a: Candidate, b: Candidate): number {
  // A blank sky's range is its noise, so it is taken as at least 32 levels.
  const range = Math.max(32, Math.max(...a.look) - Math.min(...a.look));
  const looks = mean(a.look.map((level, cell) => Math.abs(level - b.look[cell]!)))! / range;
  return Math.min(MOST_DISTANCE, Math.max(looks / OTHER_LOOK, moved(a, b) / OTHER_PLACE, moved(b, a) / OTHER_PLACE));
}

export class Picks<T extends Candidate> {
  /** Each pick's distance from each other. */
  private readonly apart = new Map<T, Map<T, number>>();

  constructor(private readonly most: number) {}

  get all(): T[] {
    return [...this.apart.keys()];
  }

  /** Gives what has to go, which may be the frame itself. */
  offer(frame: T): T | undefined {
    const distances = new Map(this.all.map((pick) => [pick, distance(frame, pick)]));
    const copies = this.all.filter((pick) => distances.get(pick)! < 1);
    // A frame between two picks would take the place of both, and a slow drift would leave one frame of it all.
    if (copies.length > 1 || copies.some(({ doubt }) => doubt >= frame.doubt)) return frame;
    for (const [pick, length] of distances) this.apart.get(pick)!.set(frame, length);
    this.apart.set(frame, distances);
    const gone = copies[0] ?? (this.apart.size > this.most ? this.leastWorth() : undefined);
    if (!gone) return undefined;
    this.apart.delete(gone);
    for (const others of this.apart.values()) others.delete(gone);
    return gone;
  }

  private leastWorth(): T {
    const worths = [...this.apart].map(([pick, others]) => {
      return { pick, worth: (PLAIN_WORTH + pick.doubt) * Math.min(...others.values()) };
    });
    return worths.reduce((least, each) => (each.worth <= least.worth ? each : least)).pick;
  }
}
