/** Checks an application's pixels, and makes a frame of them. */
import type { Frame } from "./frame.js";

/** Pixels of 8 or 16 bits, row by row, channels interleaved. A canvas's ImageData will do. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  /** Grey, RGB or RGBA. When left out, it follows from the length of `data`. */
  readonly channels?: number;
  readonly data: Uint8Array | Uint8ClampedArray | Uint16Array;
}

function withoutAlpha(rgba: Frame["data"]): Frame["data"] {
  const rgb = new (rgba instanceof Uint16Array ? Uint16Array : Uint8Array)((rgba.length / 4) * 3);
  for (let from = 0, to = 0; from < rgba.length; from += 4, to += 3) {
    rgb[to] = rgba[from]!;
    rgb[to + 1] = rgba[from + 1]!;
    rgb[to + 2] = rgba[from + 2]!;
  }
  return rgb;
}

export function toFrame({ width, height, channels, data }: Pixels): Frame {
  const size = `${width}x${height}`;
  if (![width, height].every((side) => Number.isInteger(side) && side > 0)) {
    throw new Error(`A frame's size must be whole numbers above 0, not ${size}.`);
  }
  // Not `instanceof`, which fails for an array from another window.
  if (!/Uint(8|8Clamped|16)Array/.test(Object.prototype.toString.call(data))) {
    throw new Error("A frame's data must be a Uint8Array, a Uint8ClampedArray or a Uint16Array.");
  }
  const step = channels ?? data.length / (width * height);
  if (![1, 3, 4].includes(step) || data.length !== width * height * step) {
    throw new Error(`A ${size} frame needs 1, 3 or 4 values a pixel (grey, RGB or RGBA), not ${data.length} in all.`);
  }
  const view = [data.buffer, data.byteOffset, data.length] as const;
  const values = data.BYTES_PER_ELEMENT === 1 ? new Uint8Array(...view) : new Uint16Array(...view);
  return { width, height, channels: step === 1 ? 1 : 3, data: step === 4 ? withoutAlpha(values) : values };
}
