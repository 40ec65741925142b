/** Bilinear sampling of a frame, and of the earlier frames that go with it, into C×H×W windows. */
import { movePoint, NO_MOTION, type CameraMotion } from "./camera.js";
import { whiteOf, type ScaledFrame } from "./scaling.js";
import type { Size } from "./size.js";
import { apply, invert, type View } from "./view.js";

/** A row of the window as a line through the frame, with pixel centres at whole numbers. */
interface Line {
  readonly x: number;
  readonly y: number;
  readonly stepX: number;
  readonly stepY: number;
}

/** By row, in the frame that `motion` leads to from the view's own. */
export function linesOf({ matrix, centre, size }: View, motion: CameraMotion = NO_MOTION): (row: number) => Line {
  const inverse = invert(matrix);
  const [stepX, stepY] = apply(motion.matrix, [inverse[0], inverse[2]]);
  return (row) => {
    const [across, down] = apply(inverse, [0.5 - size.width / 2, row + 0.5 - size.height / 2]);
    const [x, y] = movePoint(motion, [centre[0] + across, centre[1] + down]);
    return { x: x - 0.5, y: y - 0.5, stepX, stepY };
  };
}

function isOnFrame({ width, height }: Size, x: number, y: number): boolean {
  return x >= -0.5 && y >= -0.5 && x <= width - 0.5 && y <= height - 0.5;
}

/** Leaves `into` as it is where the line is off the frame. */
export function sampleLine(
  frame: ScaledFrame,
  channel: number,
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
      if (!isOnFrame(frame, x, y)) continue;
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

/**
 * `into` starts with the frame's own window. This writes each earlier frame's after it, as the camera would have seen
 * it from where it is now. Where either frame shows nothing, the past repeats the present, and so nothing has changed.
 */
export function samplePast(present: ScaledFrame, view: View, into: Float32Array): void {
  const { width, height } = view.size;
  const length = present.channels * width * height;
  present.past?.forEach(({ frame, back }, index) => {
    into.copyWithin((index + 1) * length, 0, length);
    if (frame.data === present.data && back.shift.every((part) => part === 0)) return;
    const [lineNow, lineThen] = [linesOf(view), linesOf(view, back)];
    for (let row = 0; row < height; row++) {
      const [now, then] = [lineNow(row), lineThen(row)];
      const isShown = (column: number) => isOnFrame(present, now.x + column * now.stepX, now.y + column * now.stepY);
      let [first, end] = [0, width];
      while (first < end && !isShown(first)) first++;
      while (first < end && !isShown(end - 1)) end--;
      const line = { ...then, x: then.x + first * then.stepX, y: then.y + first * then.stepY };
      for (let channel = 0; channel < frame.channels; channel++) {
        const start = (index + 1) * length + (channel * height + row) * width;
        sampleLine(frame, channel, line, into, start + first, start + end);
      }
    }
  });
}
