/** Turns part of a frame into a network's input: C×H×W floats from 0 to 1. */
import { samplePast } from "./sample.js";
import { whiteOf, type ScaledFrame } from "./scaling.js";
import type { Size } from "./size.js";
import { IDENTITY } from "./view.js";

const knownMeans = new WeakMap<ScaledFrame, readonly number[]>();

/** Each channel's mean, from 0 to 1. It fills what lies outside the frame, where black would draw a hard edge. */
export function meanLevels(frame: ScaledFrame): readonly number[] {
  const { data, channels } = frame;
  const unit = 1 / whiteOf(frame);
  const means =
    knownMeans.get(frame) ??
    Array.from({ length: channels }, (_, channel) => {
      let sum = 0;
      for (let at = channel; at < data.length; at += channels) sum += Math.fround(data[at]! * unit);
      return sum / (frame.width * frame.height);
    });
  knownMeans.set(frame, means);
  return means;
}

/**
 * Writes the unzoomed window whose corner is the whole pixel (`left`, `top`), which may lie outside the frame.
 * The same window of each earlier frame follows.
 */
export function copyWindow(
  frame: ScaledFrame,
  left: number,
  top: number,
  size: Size,
  into: Float32Array,
  offset = 0,
): void {
  const { data, channels } = frame;
  const { width, height } = size;
  const unit = 1 / whiteOf(frame);
  const [firstColumn, endColumn] = [Math.max(0, -left), Math.min(width, frame.width - left)];
  const [firstRow, endRow] = [Math.max(0, -top), Math.min(height, frame.height - top)];
  const padded = endColumn - firstColumn < width || endRow - firstRow < height;

  for (let channel = 0; channel < channels; channel++) {
    const plane = offset + channel * width * height;
    if (padded) into.fill(meanLevels(frame)[channel]!, plane, plane + width * height);
    for (let row = firstRow; row < endRow; row++) {
      let from = ((top + row) * frame.width + left + firstColumn) * channels + channel;
      const start = plane + row * width;
      for (let to = start + firstColumn; to < start + endColumn; to++, from += channels) into[to] = data[from]! * unit;
    }
  }
  samplePast(frame, { matrix: IDENTITY, centre: [left + width / 2, top + height / 2], size }, into.subarray(offset));
}
