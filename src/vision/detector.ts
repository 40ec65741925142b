/** A model as an application uses it: its own pixels in, named boxes out. */
import { UserError } from "../base/errors.js";
import type { Detection, Model } from "./model.js";
import { toFrame, type Pixels } from "./pixels.js";
import { passes, searchFrame } from "./search.js";

export interface NamedDetection<Name extends string = string> extends Omit<Detection, "label"> {
  readonly class: Name;
}

/** The detections that pass the threshold, best first, with their boxes in the frame's pixels. */
export async function detectIn(model: Model, pixels: Pixels): Promise<NamedDetection[]> {
  const found = await searchFrame(model, toFrame(pixels, model.channels));
  const reported = found.filter((detection) => passes(detection, model.threshold));
  return reported.map(({ box, score, label }) => {
    const name = model.classes[label];
    if (name === undefined) throw new UserError("the model has more classes than names", "Build it from its spec.");
    return { box, score, class: name };
  });
}
