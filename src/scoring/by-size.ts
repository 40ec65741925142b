/**
 * A model is surer of a large target than of a small one. One level for all sizes must therefore be low enough for the
 * smallest, and then lets through large things of which the model is doubtful. So scores are brought to one scale.
 */
import { median } from "../base/lists.js";
import type { LabelledBox } from "../data/dataset.js";
import { isCentredIn, sideOf } from "../vision/box.js";
import type { Detection, SizeWeights } from "../vision/model.js";
import { STEPS } from "./alarms.js";

/** Targets are parted by size into at most so many groups, of at least so many. */
const [MOST_GROUPS, FEWEST_IN_A_GROUP] = [5, 30];
/** However faint the faintest group, the surest keeps this share of its score. */
const LEAST_WEIGHT = 0.5;

export interface Scored {
  readonly truth?: readonly LabelledBox[];
  /** Best first. */
  readonly detections?: readonly Detection[];
}

/** What makes each group's median score equal to the lowest. It goes by the class's true targets alone. */
export function sizeWeights(frames: readonly Scored[], label: number): SizeWeights {
  const hits = frames.flatMap(({ truth = [], detections = [] }) =>
    truth.flatMap((target) => {
      const isOn = (found: Detection) => found.label === label && isCentredIn(found.box, target.box);
      return (target.label === label && !target.crowd && detections.find(isOn)) || [];
    }),
  );
  hits.sort((a, b) => sideOf(a.box) - sideOf(b.box));
  const length = Math.min(MOST_GROUPS, Math.floor(hits.length / FEWEST_IN_A_GROUP));
  const groups = Array.from({ length }, (_, at) =>
    hits.slice((at * hits.length) / length, ((at + 1) * hits.length) / length),
  );
  const typical = groups.map((group) => median(group.map(({ score }) => score))!);
  const common = Math.max(Math.min(...typical), LEAST_WEIGHT * Math.max(...typical));
  const rounded = (value: number) => Math.round(STEPS * value) / STEPS;
  return groups.map((group, at) => [
    rounded(median(group.map(({ box }) => sideOf(box)))!),
    rounded(Math.min(1, common / typical[at]!)),
  ]);
}
