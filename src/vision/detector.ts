/** A model as an application uses it: its own pixels in, named boxes out. */
import { UserError } from "../base/errors.js";
import type { Detection, Model } from "./model.js";
import { toFrame, type Pixels } from "./pixels.js";
import { isReported, searchFrame } from "./search.js";
import { openStream, type Searched, type Stream, type StreamOptions } from "./stream.js";

export interface NamedDetection<Name extends string = string> extends Omit<Detection, "label"> {
  readonly class: Name;
}

export interface StreamResult<Name extends string = string> extends Omit<Searched, "detections"> {
  /** Those that pass their class's threshold, best first. */
  readonly detections: NamedDetection<Name>[];
  /** Every box that the model gave, however weak, best first. A tracker can follow a target through these. */
  readonly candidates: NamedDetection<Name>[];
}

/** Leave a frame's data unchanged until its answer has come. */
export interface FrameDetector<Name extends string = string> {
  /** The detections in a still image of any size that pass their class's threshold, best first. */
  detect(frame: Pixels): Promise<NamedDetection<Name>[]>;
  /** For the frames of one camera or video. Each stream has a past of its own. */
  stream(options?: StreamOptions): Stream<StreamResult<Name>>;
}

export function frameDetector<Name extends string>(
  model: Model & { readonly classes: readonly Name[] },
): FrameDetector<Name> {
  function withName({ box, score, label }: Detection): NamedDetection<Name> {
    const name = model.classes[label];
    if (name === undefined) throw new UserError("the model has more classes than names", "Build it from its spec.");
    return { box, score, class: name };
  }
  const reported = (found: readonly Detection[]) => found.filter((each) => isReported(model, each)).map(withName);
  return {
    detect: async (frame) => reported(await searchFrame(model, toFrame(frame, model.channels))),
    stream(options) {
      const stream = openStream(model, options);
      return {
        ...stream,
        async push(frame, time) {
          const { detections, ...rest } = await stream.push(frame, time);
          const candidates = detections.map((each) => ({ ...withName(each), spread: each.spread }));
          return { detections: reported(detections), candidates, ...rest };
        },
      };
    },
  };
}
