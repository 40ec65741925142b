/** Pictures on the host. */

/** Decoded pixels of 8 or 16 bits as stored, row by row, channels interleaved. */
export interface Frame {
  readonly width: number;
  readonly height: number;
  readonly channels: 1 | 3;
  readonly data: Uint8Array | Uint16Array;
}

/** Colour becomes BT.601 luma, as OpenCV and Pillow compute it, so that a deployed model sees what it trained on. */
export function withChannels(frame: Frame, channels: 1 | 3): Frame {
  if (frame.channels === channels) return frame;
  const { width, height, data: from } = frame;
  const pixels = width * height;
  const data = new (from instanceof Uint16Array ? Uint16Array : Uint8Array)(pixels * channels);
  for (let pixel = 0, at = 0; pixel < pixels; pixel++, at += 3) {
    if (channels === 3) data[at] = data[at + 1] = data[at + 2] = from[pixel]!;
    else data[pixel] = (19595 * from[at]! + 38470 * from[at + 1]! + 7471 * from[at + 2]! + 32768) >>> 16;
  }
  return { width, height, channels, data };
}
