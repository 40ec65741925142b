/** Pictures on the host. */

/** Decoded pixels of 8 or 16 bits as stored, row by row, channels interleaved. */
export interface Frame {
  readonly width: number;
  readonly height: number;
  readonly channels: 1 | 3;
  readonly data: Uint8Array | Uint16Array;
}

/** Colour becomes BT.601 luma, as OpenCV and Pillow compute it, so that a deployed model sees what it trained on. */
export function withChannels(frame: Omit<Frame, "channels"> & { readonly channels: number }, channels: 1 | 3): Frame {
  const { width, height, channels: step, data: from } = frame;
  if (step === channels) return frame as Frame;
  const data = new (from instanceof Uint16Array ? Uint16Array : Uint8Array)(width * height * channels);
  // Grey stands for all three colours, and a fourth value, alpha, is passed over.
  const [green, blue] = step === 1 ? [0, 0] : [1, 2];
  for (let at = 0, to = 0; to < data.length; at += step, to += channels) {
    if (channels === 1) data[to] = (19595 * from[at]! + 38470 * from[at + 1]! + 7471 * from[at + 2]! + 32768) >>> 16;
    else {
      data[to] = from[at]!;
      data[to + 1] = from[at + green]!;
      data[to + 2] = from[at + blue]!;
    }
  }
  return { width, height, channels, data };
}
