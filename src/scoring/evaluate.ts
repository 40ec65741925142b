/** Scores a model on a split's files, through the same search as `detect`. */
import { UserError } from "../base/errors.js";
import type { Split } from "../data/dataset.js";
import { readLabelledFrames } from "../data/labelled-frame.js";
import type { Frame } from "../vision/frame.js";
import type { Detection, Model } from "../vision/model.js";
import { searchFrames } from "../vision/search.js";
import { scoringOf, worthScoring, type Metrics, type Scoring } from "./metrics.js";

export type OnProgress = (done: number, total: number) => void;

/** The split's frames in order, `batch` at a time. */
async function* readBatches({ images }: Split, { batch, channels }: Model): AsyncGenerator<Frame[]> {
  const frames: Frame[] = [];
  for await (const frame of readLabelledFrames(images, channels)) {
    if (frames.push(frame) === batch) yield frames.splice(0);
  }
  if (frames.length > 0) yield frames;
}

/** The boxes worth scoring in each of the split's images. Its labels must mean what the model's do. */
export async function searchImages(model: Model, split: Split, onProgress?: OnProgress): Promise<Detection[][]> {
  const [known, labelled] = [JSON.stringify(model.classes), JSON.stringify(split.classes)];
  if (known !== labelled) throw new UserError(`the model's classes are ${known}, but ${split.source} has ${labelled}`);

  const detections: Detection[][] = [];
  for await (const frames of readBatches(split, model)) {
    for (const found of await searchFrames(model, frames)) detections.push(worthScoring(found, model.threshold));
    onProgress?.(detections.length, split.images.length);
  }
  return detections;
}

/** `split` must have been opened with the model's classes, so that their labels mean the same. */
export async function scoreSplit(model: Model, split: Split, onProgress?: OnProgress): Promise<Scoring> {
  return scoringOf(split, await searchImages(model, split, onProgress), model.threshold);
}

export async function evaluateModel(model: Model, split: Split, onProgress?: OnProgress): Promise<Metrics> {
  return (await scoreSplit(model, split, onProgress)).metrics;
}
