/** Brings a 16-bit frame's counts to levels from 0 to 1, over the whole frame. */
import type { Frame } from "./frame.js";

/** Bytes stand for byte / 255. Floats are levels already, and keep differences far below 1 / 255. */
export interface ScaledFrame extends Omit<Frame, "data"> {
  readonly data: Uint8Array | Float32Array;
}

/** In counts. A smaller step from every neighbour may be a target of one pixel. */
const STUCK_GAP = 512;
/** A lens spreads a real point over its neighbours, and so they differ by more than this share of the step. */
const STUCK_SPREAD = 1 / 8;

/** The value of `data` that stands for level 1. */
export function whiteOf({ data }: ScaledFrame): number {
  return data instanceof Float32Array ? 1 : 255;
}

/** Whether the sample at `at` stands alone, far from all eight neighbours. No pixel of a larger target does. */
function isStuck({ data, width, height, channels }: Frame, at: number): boolean {
  if (width === 1 || height === 1) return false;
  const pixel = Math.floor(at / channels);
  const [x, y] = [pixel % width, Math.floor(pixel / width)];
  let [low, high] = [Infinity, -Infinity];
  for (let row = Math.max(0, y - 1); row <= Math.min(height - 1, y + 1); row++) {
    for (let column = Math.max(0, x - 1); column <= Math.min(width - 1, x + 1); column++) {
      if (row === y && column === x) continue;
      const count = data[(row * width + column) * channels + (at % channels)]!;
      low = Math.min(low, count);
      high = Math.max(high, count);
    }
  }
  return Math.max(data[at]! - high, low - data[at]!) > Math.max(STUCK_GAP, (high - low) / STUCK_SPREAD);
}

/** The count that becomes 0, and how many counts lie from there to 1. */
function rangeOf(frame: Frame, scaling: Scaling): readonly [number, number] {
  if (scaling.kind === "levels") return [scaling.low, scaling.high - scaling.low];
  const { data } = frame;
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

/** An 8-bit frame keeps its bytes, whatever the rule. */
export function scaleFrame(frame: Frame, scaling: Scaling): ScaledFrame {
  const { width, height, channels, data } = frame;
  if (!(data instanceof Uint16Array)) return { width, height, channels, data };
  const [low, span] = rangeOf(frame, scaling);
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
