import { whiteOf, type ScaledFrame } from "./scaling.js";
import { apply, invert, isIdentity, type View } from "./view.js";
import { copyWindow, meanLevels } from "./window.js";

/** Writes what `view` sees into C×H×W `into`, by bilinear sampling, and fills the rest as `copyWindow` does. */
export function warp(frame: ScaledFrame, { matrix, centre, size }: View, into: Float32Array): void {
  const { width, height } = size;
  if (isIdentity(matrix)) return copyWindow(frame, centre[0] - width / 2, centre[1] - height / 2, size, into);

  const inverse = invert(matrix);
  const means = meanLevels(frame);
  for (let channel = 0; channel < frame.channels; channel++) {
    for (let row = 0; row < height; row++) {
      const [x, y] = apply(inverse, [0.5 - width / 2, row + 0.5 - height / 2]);
      const start = (channel * height + row) * width;
      const line = { x: centre[0] + x - 0.5, y: centre[1] + y - 0.5, stepX: inverse[0], stepY: inverse[2] };
      sampleLine(frame, channel, means[channel]!, line, into, start, start + width);
    }
  }
}

/** A row of the window as a line through the frame, with pixel centres at whole numbers. */
interface Line {
  readonly x: number;
  readonly y: number;
  readonly stepX: number;
  readonly stepY: number;
}

function sampleLine(
  frame: ScaledFrame,
  channel: number,
  fill: number,
  { x, y, stepX, stepY }: Line,
  into: Float32Array,
  start: number,
  end: number,
): void {
  const { data, width, height, channels } = frame;
  const unit = 1 / whiteOf(frame);
  const lastX = width - 1;
  const lastY = height - 1;
  const rowLength = width * channels;
  for (let to = start; to < end; to++, x += stepX, y += stepY) {
    let atX = x;
    let atY = y;
    let right: number = channels;
    let below = rowLength;
    if (x < 0 || y < 0 || x >= lastX || y >= lastY) {
      if (x < -0.5 || y < -0.5 || x > lastX + 0.5 || y > lastY + 0.5) {
        into[to] = fill;
        continue;
      }
      // The outer half of a border pixel has no neighbour to blend with.
      atX = Math.max(0, x);
      atY = Math.max(0, y);
      if (atX >= lastX) right = 0;
      if (atY >= lastY) below = 0;
    }
    const column = atX | 0;
    const row = atY | 0;
    const from = row * rowLength + column * channels + channel;
    const topLeft = data[from]!;
    const bottomLeft = data[from + below]!;
    const top = topLeft + (data[from + right]! - topLeft) * (atX - column);
    const bottom = bottomLeft + (data[from + below + right]! - bottomLeft) * (atX - column);
    into[to] = (top + (bottom - top) * (atY - row)) * unit;
  }
}
