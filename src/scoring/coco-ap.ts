/** COCO's matching and average precision for one class, to the rounding of pycocotools. */
import type { LabelledBox } from "../data/dataset.js";
import { iouOf, sharedArea, type Box } from "../vision/box.js";
import type { Detection } from "../vision/model.js";

/** AP sees only this many of the best detections for each image and class. */
export const MAX_DETECTIONS = 100;

/** As NumPy's `linspace` rounds them, which decides an IoU or a recall that lies exactly on a step. */
function evenSteps(low: number, high: number, count: number): number[] {
  const step = (high - low) / (count - 1);
  return Array.from({ length: count }, (_, index) => (index === count - 1 ? high : index * step + low));
}

/** 0.50, 0.55, ... 0.95. */
export const IOU_LEVELS = evenSteps(0.5, 0.95, 10);
const RECALL_LEVELS = evenSteps(0, 1, 101);

export type Outcome = "hit" | "false alarm" | "ignored";

export interface Judged {
  readonly score: number;
  /** One for each of `IOU_LEVELS`. */
  readonly outcomes: readonly Outcome[];
}

/**
 * The width that a COCO file stated. Corners lose its last bit (0.1 + 0.2 - 0.1 is not 0.2), which is
 * enough to move an IoU of exactly one half to the other side of that level.
 */
function statedLength(low: number, high: number): number {
  const short = Number((high - low).toPrecision(10));
  return low + short === high ? short : high - low;
}

const area = (box: Box) => statedLength(box[0], box[2]) * statedLength(box[1], box[3]);

/** IoU; against a crowd, the share of `box` that lies in it. */
function overlap(box: Box, { box: other, crowd }: LabelledBox): number {
  return crowd ? sharedArea(box, other) / area(box) || 0 : iouOf(box, other, area);
}

/**
 * Judges one image's detections, given best first. Each takes the free box that it overlaps most, the
 * later one in a tie. With none left, it is ignored if it lies in a crowd.
 */
export function judge(detections: readonly Detection[], truth: readonly LabelledBox[]): Judged[] {
  const targets = truth.filter(({ crowd }) => !crowd);
  const crowds = truth.filter(({ crowd }) => crowd);
  const levels = IOU_LEVELS.map((level) => ({ level, taken: new Set<number>() }));
  return detections.map(({ box, score }) => {
    const ious = targets.map((target) => overlap(box, target));
    const inCrowd = Math.max(0, ...crowds.map((crowd) => overlap(box, crowd)));
    const outcomes = levels.map(({ level, taken }): Outcome => {
      let [match, best] = [-1, level];
      ious.forEach((iou, index) => {
        if (iou >= best && !taken.has(index)) [match, best] = [index, iou];
      });
      if (match < 0) return inCrowd >= level ? "ignored" : "false alarm";
      taken.add(match);
      return "hit";
    });
    return { score, outcomes };
  });
}

/** `ranked` covers all images, best first; `targets` counts their true boxes, and is above 0. */
export function averagePrecision(ranked: readonly Outcome[], targets: number): number {
  // Precision peaks only at hits, so entry i is the precision on reaching a recall of (i + 1) / targets.
  const precisions: number[] = [];
  let counted = 0;
  for (const outcome of ranked) {
    if (outcome !== "ignored") counted++;
    if (outcome === "hit") precisions.push((precisions.length + 1) / counted);
  }
  let [sum, best] = [0, 0];
  for (const recall of RECALL_LEVELS.toReversed()) {
    while (precisions.length > 0 && precisions.length / targets >= recall) best = Math.max(best, precisions.pop()!);
    sum += best;
  }
  return sum / RECALL_LEVELS.length;
}
