/** One frame's detections, as the objects that they show. */
import type { Box } from "../box.js";
import { Grid } from "./grid.js";
import { areAlike } from "./motion.js";

export interface Seen {
  readonly box: Box;
  readonly score: number;
  readonly class: string;
  readonly spread?: number | undefined;
}

/** `box`, `score` and `spread` are the best detection's. */
export interface Sighting<T extends Seen> extends Omit<Seen, "class"> {
  /** The best detection of each class. */
  readonly byClass: Map<string, T>;
}

/**
 * NMS lets two boxes on one tiny target through, as their IoU is low, and gives each class a box of its own.
 * So a box joins a better one if either holds the other's centre; across classes, only at a like size.
 */
export function sightingsOf<T extends Seen>(detections: readonly T[]): Sighting<T>[] {
  const ranked = detections.toSorted((a, b) => b.score - a.score);
  const grid = new Grid(ranked);
  const touching = new Map(ranked.map((found): [T, T[]] => [found, []]));
  for (const outer of ranked) {
    for (const inner of grid.centredIn(outer.box)) {
      if (inner === outer || (inner.class !== outer.class && !areAlike(inner.box, outer.box))) continue;
      touching.get(outer)!.push(inner);
      touching.get(inner)!.push(outer);
    }
  }
  const leaders = new Map<T, Sighting<T>>();
  for (const found of ranked) {
    const leader = touching.get(found)!.find((other) => leaders.has(other));
    const sighting = leader
      ? leaders.get(leader)!
      : { box: found.box, score: found.score, spread: found.spread, byClass: new Map<string, T>() };
    if (!leader) leaders.set(found, sighting);
    if (!sighting.byClass.has(found.class)) sighting.byClass.set(found.class, found);
  }
  return [...leaders.values()];
}
