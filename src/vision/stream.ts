/** Searches the frames of one recording in turn, and keeps as much of its past as the model needs. */
import { UsageError } from "../base/errors.js";
import { chainMotions, NO_MOTION, type CameraMotion } from "./camera.js";
import { SCORE_FLOOR, type Detection, type Findings, type Model } from "./model.js";
import { toFrame, type Pixels } from "./pixels.js";
import { searchStacks } from "./search.js";
import { lookBack, motionBetween, stackFrames, type Moment } from "./stack.js";
import { spreadOf } from "./spread.js";

export interface StreamOptions {
  /** Measures what a tracker needs: the camera's `motion`, whatever the model, and each likely box's `spread`. */
  readonly forTracking?: boolean;
}

export interface Searched extends Findings {
  /** From the frame that was pushed before. There is none for a first frame, or after a cut. */
  readonly motion: CameraMotion | undefined;
}

export interface Stream<Result> {
  /** `time` is in seconds. A time that does not advance, like a frame of another size, starts afresh. */
  push(frame: Pixels, time: number): Promise<Result>;
  /** A frame that is not to be searched, though later ones may look back at it. */
  skip(frame: Pixels, time: number): void;
  /** Forgets the past, as after a reconnection. */
  reset(): void;
}

export function openStream(model: Model, { forTracking = false }: StreamOptions = {}): Stream<Searched> {
  const keepsPast = forTracking || model.past.length > 0;
  let moments: Moment[] = [];
  let sincePush: CameraMotion | undefined;

  function remember(pixels: Pixels, time: number): void {
    if (!Number.isFinite(time)) throw new UsageError(`a frame's time must be a number of seconds, not ${time}`);
    const given = toFrame(pixels, model.channels);
    // A camera's driver may fill the same buffer again.
    const frame = keepsPast ? { ...given, data: given.data.slice() } : given;
    const last = moments[moments.length - 1];
    const step = keepsPast && last && last.time < time ? motionBetween(last.frame, frame) : undefined;
    sincePush = step && sincePush && chainMotions(sincePush, step);
    moments = [...(step ? moments : []), { frame, time }];
    while (moments.length > 1 && time - moments[1]!.time >= lookBack(model)) moments.shift();
  }

  return {
    async push(frame, time) {
      remember(frame, time);
      const motion = sincePush;
      sincePush = NO_MOTION;
      const present = moments[moments.length - 1]!.frame;
      const { detections, isFull } = (await searchStacks(model, [stackFrames(model, moments)]))[0]!;
      const measured = (found: Detection) =>
        found.score >= SCORE_FLOOR ? { ...found, spread: spreadOf(present, found.box) } : found;
      return { detections: forTracking ? detections.map(measured) : detections, isFull, motion };
    },
    skip(frame, time) {
      if (model.past.length > 0) remember(frame, time);
    },
    reset() {
      moments = [];
    },
  };
}
