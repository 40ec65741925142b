/** A frame with the earlier ones that a model asks for. Training, scoring, calibration and watching all build it here. */
import { cameraMotion } from "./align.js";
import { chainMotions, NO_MOTION, reverseMotion, type CameraMotion } from "./camera.js";
import type { Frame } from "./frame.js";
import type { InputSpec } from "./model.js";
import { rangeOf, scaleFrame, type ScaledFrame } from "./scaling.js";

/** A frame of a recording, and its time in seconds. */
export interface Moment {
  readonly frame: Frame;
  readonly time: number;
}

/** In seconds. An age halfway between two frames goes to the later one, however their times were rounded. */
const TIE_BREAK = 0.002;

/** How many seconds of the past the input needs. */
export const lookBack = ({ past }: Pick<InputSpec, "past">) => Math.max(0, ...past);

/** By the later frame, then the earlier. Neither key keeps the other alive. */
const knownMotions = new WeakMap<Frame, WeakMap<Frame, CameraMotion | undefined>>();

/** As `cameraMotion`, but found once for each pair of frames. */
export function motionBetween(earlier: Frame, later: Frame): CameraMotion | undefined {
  const known = knownMotions.get(later) ?? new WeakMap<Frame, CameraMotion | undefined>();
  if (!known.has(earlier)) knownMotions.set(later, known.set(earlier, cameraMotion(earlier, later)));
  return known.get(earlier);
}

/**
 * `moments` are consecutive frames, oldest first, and the last is the present. Each age takes the frame nearest to it.
 * Nothing is taken from before a cut, so a missing past repeats the oldest frame, and a still image repeats itself.
 */
export function stackFrames(input: Pick<InputSpec, "past" | "scaling">, moments: readonly Moment[]): ScaledFrame {
  let at = moments.length - 1;
  const now = moments[at]!;
  const range = rangeOf(now.frame, input.scaling);
  const present = scaleFrame(now.frame, input.scaling, range);
  if (input.past.length === 0) return present;

  let sinceThen = NO_MOTION;
  const past = input.past.map((age) => {
    const missOf = ({ time }: Moment) => Math.abs(now.time - time - age + TIE_BREAK);
    for (; at > 0 && missOf(moments[at - 1]!) <= missOf(moments[at]!); at--) {
      const step = motionBetween(moments[at - 1]!.frame, moments[at]!.frame);
      if (!step) break;
      sinceThen = chainMotions(step, sinceThen);
    }
    return { frame: scaleFrame(moments[at]!.frame, input.scaling, range), back: reverseMotion(sinceThen) };
  });
  return { ...present, past };
}
