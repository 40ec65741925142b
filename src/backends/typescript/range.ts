/** The text with which the generated module scales 16-bit frames. A test holds it to src/data/scaling.ts. */
import type { Scaling } from "../../plan.js";

const fixed = (low: number, high: number) => `
/** For 16-bit frames: the count that becomes 0, and how many counts lie from there to 1. */
const RANGE = [${low}, ${high - low}] as const;
`;

const perFrame = (channel: string, leastSpan: number) => `
/** Whether the count at (x, y) stands alone, far from all eight neighbours. No pixel of a larger target does. */
function isStuck({ width, height }: Frame, countAt: (x: number, y: number) => number, x: number, y: number): boolean {
  if (width === 1 || height === 1) return false;
  let [low, high] = [Infinity, -Infinity];
  for (let row = Math.max(0, y - 1); row <= Math.min(height - 1, y + 1); row++) {
    for (let column = Math.max(0, x - 1); column <= Math.min(width - 1, x + 1); column++) {
      if (row === y && column === x) continue;
      low = Math.min(low, countAt(column, row));
      high = Math.max(high, countAt(column, row));
    }
  }
  return Math.max(countAt(x, y) - high, low - countAt(x, y)) > Math.max(512, 8 * (high - low));
}

/** For 16-bit frames: the count that becomes 0, and how many counts lie from there to 1. */
function rangeOf(frame: Frame, step: number): readonly [number, number] {
  const { width, height, data } = frame;
  let [low, high] = [Infinity, -Infinity];
  for (let channel = 0; channel < CHANNELS; channel++) {
    const countAt = (x: number, y: number) => level(data, step, (y * width + x) * step${channel});
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        const count = countAt(x, y);
        if ((count >= low && count <= high) || isStuck(frame, countAt, x, y)) continue;
        low = Math.min(low, count);
        high = Math.max(high, count);
      }
    }
  }
  const span = Math.max(high - low, ${leastSpan});
  return [(low + high - span) / 2, span];
}
`;

/** Declares `RANGE` for fixed levels, or else `rangeOf`. */
export function rangeText(channels: 1 | 3, scaling: Scaling): string {
  if (scaling.kind === "levels") return fixed(scaling.low, scaling.high);
  return perFrame(channels === 3 ? ", channel" : "", scaling.leastSpan);
}
