/** Scores a model on a split as `eval` does, and keeps the detections behind the figures. */
import type { Split } from "../data/dataset.js";
import type { Detection, Model } from "../vision/model.js";
import { searchImages } from "./evaluate.js";
import { scoreDetections, type Metrics } from "./metrics.js";

export interface Scoring {
  readonly split: Split;
  /** For each image, best first. */
  readonly detections: readonly (readonly Detection[])[];
  readonly metrics: Metrics;
}

export async function scoreSplit(
  model: Model,
  split: Split,
  onProgress?: (done: number, total: number) => void,
): Promise<Scoring> {
  const detections = await searchImages(model, split, onProgress);
  return { split, detections, metrics: scoreDetections(split, detections, model.threshold) };
}
