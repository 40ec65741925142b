/** Checks an application's pixels, and makes a frame of them. */
import { UsageError } from "../base/errors.js";
import { withChannels, type Frame } from "./frame.js";

/** Pixels of 8 or 16 bits, row by row, channels interleaved. A canvas's ImageData will do. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  /** Grey, RGB or RGBA. When left out, it follows from the length of `data`. */
  readonly channels?: number;
  readonly data: Uint8Array | Uint8ClampedArray | Uint16Array;
}

export function toFrame({ width, height, channels, data }: Pixels, wanted: 1 | 3): Frame {
  const size = `${width}x${height}`;
  if (![width, height].every((side) => Number.isInteger(side) && side > 0)) {
    throw new UsageError(`a frame's size must be whole numbers above 0, not ${size}`);
  }
  // Not `instanceof`, which fails for an array from another window.
  if (!/Uint(8|8Clamped|16)Array/.test(Object.prototype.toString.call(data))) {
    throw new UsageError("a frame's data must be a Uint8Array, a Uint8ClampedArray or a Uint16Array");
  }
  const step = channels ?? data.length / (width * height);
  if (![1, 3, 4].includes(step) || data.length !== width * height * step) {
    throw new UsageError(
      `a ${size} frame needs 1, 3 or 4 values a pixel (grey, RGB or RGBA), not ${data.length} in all`,
    );
  }
  const view = [data.buffer, data.byteOffset, data.length] as const;
  const values = data.BYTES_PER_ELEMENT === 1 ? new Uint8Array(...view) : new Uint16Array(...view);
  return withChannels({ width, height, channels: step, data: values }, wanted);
}
