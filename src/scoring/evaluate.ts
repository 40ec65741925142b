/** Scores a model on a split: its boxes, and the watch that it keeps on its clips. */
import type { Split } from "../data/dataset.js";
import type { Model } from "../vision/model.js";
import { scoringOf, type Metrics, type Scoring } from "./metrics.js";
import { playSplit, type OnProgress, type Played } from "./play.js";
import { watchClips, type Judging } from "./watch.js";

export function scorePlayed({ split, detections, clips, framesPerSecond }: Played, judging: Judging): Scoring {
  const watch = clips.length > 0 ? watchClips(clips, judging, framesPerSecond) : undefined;
  return { ...scoringOf(split, detections, judging), watch };
}

/** `split` must have been opened with the model's classes. Every frame between a clip's labels is searched too. */
export async function scoreSplit(model: Model, split: Split, onProgress?: OnProgress): Promise<Scoring> {
  return scorePlayed(await playSplit(model, split, 0, onProgress), model);
}

/** The figures of the boxes alone. */
export async function evaluateModel(model: Model, split: Split, onProgress?: OnProgress): Promise<Metrics> {
  const { detections } = await playSplit(model, split, Infinity, onProgress);
  return scoringOf(split, detections, model).metrics;
}
