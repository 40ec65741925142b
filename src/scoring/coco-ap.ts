/** COCO's overlap and average precision for one class, to the rounding of pycocotools. */
import { iouOf, sharedArea, type Box } from "../vision/box.js";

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
export function overlap(box: Box, other: Box, crowd: boolean): number {
  return crowd ? sharedArea(box, other) / area(box) || 0 : iouOf(box, other, area);
}

/** `hits` covers all images, best first, less those that are ignored; `targets` counts their true boxes, and is above 0. */
export function averagePrecision(hits: readonly boolean[], targets: number): number {
  // Precision peaks only at hits, so entry i is the precision on reaching a recall of (i + 1) / targets.
  const precisions: number[] = [];
  hits.forEach((isHit, rank) => isHit && precisions.push((precisions.length + 1) / (rank + 1)));
  let [sum, best] = [0, 0];
  for (const recall of RECALL_LEVELS.toReversed()) {
    while (precisions.length > 0 && precisions.length / targets >= recall) best = Math.max(best, precisions.pop()!);
    sum += best;
  }
  return sum / RECALL_LEVELS.length;
}
