/** Brings a 16-bit frame's counts to levels from 0 to 1, over the whole frame. */
import { clamp } from "../base/lists.js";
import type { CameraMotion } from "./camera.js";
import type { Frame } from "./frame.js";

/** Bytes stand for byte / 255. Floats are levels already, and keep differences far below 1 / 255. */
export interface ScaledFrame extends Omit<Frame, "data"> {
  readonly data: Uint8Array | Float32Array;
  /** From `stackFrames`: each earlier frame, and the way `back` to it from this one. */
  readonly past?: readonly { readonly frame: ScaledFrame; readonly back: CameraMotion }[];
}

/** In counts. A smaller step from its surroundings may be a target of one pixel. */
const STUCK_GAP = 512;
/** Stuck pixels come alone or in clusters of up to this many, and are judged in a square of this side. */
const STUCK_CLUSTER = 9;
const STUCK_SQUARE = 5;
/** A lens gives a real point a skirt: at least this many pixels that rise by an eighth to a half of its step. */
const LEAST_SKIRT = 3;

/** The value of `data` that stands for level 1. */
export function whiteOf({ data }: ScaledFrame): number {
  return data instanceof Float32Array ? 1 : 255;
}

/** Whether the sample at `at` is one of a few that stand far from those around them, with a sharp edge. */
function isStuck({ data, width, height, channels }: Frame, at: number): boolean {
  if (width < STUCK_SQUARE || height < STUCK_SQUARE) return false;
  const pixel = Math.floor(at / channels);
  const startOf = (place: number, side: number) => clamp(place - (STUCK_SQUARE >> 1), 0, side - STUCK_SQUARE);
  const [left, top] = [startOf(pixel % width, width), startOf(Math.floor(pixel / width), height)];
  const around: number[] = [];
  for (let row = top; row < top + STUCK_SQUARE; row++) {
    for (let column = left; column < left + STUCK_SQUARE; column++)
      around.push(data[(row * width + column) * channels + (at % channels)]!);
  }
  // Only for speed: nearly every sample ends here.
  if (around.every((count) => Math.abs(count - data[at]!) <= STUCK_GAP)) return false;
  const usual = around.sort((a, b) => a - b)[around.length >> 1]!;
  const step = data[at]! - usual;
  const raised = around.map((count) => (count - usual) / step).filter((part) => part > 1 / 8);
  const skirt = raised.filter((part) => part < 1 / 2);
  return Math.abs(step) > STUCK_GAP && raised.length <= STUCK_CLUSTER && skirt.length < LEAST_SKIRT;
}

/** The count that becomes 0, and how many counts lie from there to 1. */
export function rangeOf(frame: Frame, scaling: Scaling): readonly [number, number] {
  const { data } = frame;
  if (!(data instanceof Uint16Array)) return [0, 255];
  if (scaling.kind === "levels") return [scaling.low, scaling.high - scaling.low];
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < data.length; at++) {
    const count = data[at]!;
    if ((count >= low && count <= high) || isStuck(frame, at)) continue;
    low = Math.min(low, count);
    high = Math.max(high, count);
  }
  const span = Math.max(high - low, scaling.leastSpan);
  return [(low + high - span) / 2, span];
}

/** An 8-bit frame keeps its bytes, whatever the rule. Earlier frames take the range of the present one. */
export function scaleFrame(frame: Frame, scaling: Scaling, [low, span] = rangeOf(frame, scaling)): ScaledFrame {
  const { width, height, channels, data } = frame;
  if (!(data instanceof Uint16Array)) return { width, height, channels, data };
  const levels = new Float32Array(data.length);
  for (let at = 0; at < data.length; at++) levels[at] = Math.min(1, Math.max(0, (data[at]! - low) / span));
  return { width, height, channels, data: levels };
}

/** For pictures that people look at; a network gets the levels unrounded. */
export function toBytes({ data }: ScaledFrame): Uint8Array {
  if (!(data instanceof Float32Array)) return data;
  const bytes = new Uint8Array(data.length);
  for (let at = 0; at < data.length; at++) bytes[at] = Math.round(255 * data[at]!);
  return bytes;
}

/** How the counts of a 16-bit frame become levels from 0 to 1. */
export type Scaling =
  /** Each frame's own lowest and highest count become 0 and 1, but over at least `leastSpan` counts. */
  | { readonly kind: "min_max"; readonly leastSpan: number }
  /** The same two counts become 0 and 1 in every frame. */
  | { readonly kind: "levels"; readonly low: number; readonly high: number };

export const DEFAULT_SCALING = { kind: "min_max", leastSpan: 64 } as const satisfies Scaling;
