/** Searches the frames of one recording in turn, and keeps as much of its past as the model needs. */
import { UsageError } from "../base/errors.js";
import { chainMotions, NO_MOTION, type CameraMotion } from "./camera.js";
import type { Model } from "./model.js";
import { toFrame, type Pixels } from "./pixels.js";
import { searchStacks, type Findings } from "./search.js";
import { lookBack, motionBetween, stackFrames, type Moment } from "./stack.js";

export interface StreamOptions {
  /** Gives `motion` even if the model looks at one frame only. */
  readonly followCamera?: boolean;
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

export function openStream(model: Model, { followCamera = false }: StreamOptions = {}): Stream<Searched> {
  const keepsPast = followCamera || model.past.length > 0;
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
      const [findings] = await searchStacks(model, [stackFrames(model, moments)]);
      return { ...findings!, motion };
    },
    skip(frame, time) {
      if (model.past.length > 0) remember(frame, time);
    },
    reset() {
      moments = [];
    },
  };
}
