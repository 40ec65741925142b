/**
 * The transform `decoys`. The birds and aircraft in a data set are mostly far off, so a detector learns that whatever
 * is near is a target. These windows bring them near.
 */
import type { Random } from "../../base/random.js";
import type { Transform } from "../../language/plan.js";
import type { Box } from "../../vision/box.js";
import type { ScaledFrame } from "../../vision/scaling.js";
import { findSpots } from "./spots.js";

const NEARER: readonly Transform[] = [
  { kind: "rescale", low: 1, high: 2.5 },
  { kind: "rotate", degrees: 180 },
  { kind: "contrast", low: 1, high: 2 },
];
/** The strongest spot is most often the thing that was filmed. */
const STRONGEST_SHARE = 0.6;

/** For a frame with no target: what to centre a window on, and the transforms to draw it with. */
export function drawDecoy(
  frame: ScaledFrame,
  labelled: readonly Box[],
  transforms: readonly Transform[],
  random: Random,
): { subject?: Box; transforms: readonly Transform[] } | undefined {
  if (!transforms.some((transform) => transform.kind === "decoys" && random.chance(transform.share))) return undefined;
  const spots = () => findSpots(frame).slice(0, random.chance(STRONGEST_SHARE) ? 1 : undefined);
  const choices = labelled.length > 0 ? labelled : spots().map(({ box }) => box);
  return { subject: choices[random.below(choices.length)], transforms: [...transforms, ...NEARER] };
}
