/** Pictures on the host. */

/** Decoded pixels of 8 or 16 bits as stored, row by row, channels interleaved. */
export interface Frame {
  readonly width: number;
  readonly height: number;
  readonly channels: 1 | 3;
  readonly data: Uint8Array | Uint16Array;
}

/** BT.601, as OpenCV and Pillow compute it, so that a deployed model sees what it trained on. */
function lumaOf(red: number, green: number, blue: number): number {
  return (Math.imul(19595, red) + Math.imul(38470, green) + Math.imul(7471, blue) + 32768) >>> 16;
}

/** Four pixels at a time, which halves the work of a frame of video. Gives how many it did. */
function lumaByWords(rgb: Uint8Array, grey: Uint8Array): number {
  const from = new DataView(rgb.buffer, rgb.byteOffset, rgb.length);
  const to = new Int32Array(grey.buffer, 0, grey.length >> 2);
  for (let word = 0, at = 0; word < to.length; word++, at += 12) {
    const a = from.getInt32(at, true);
    const b = from.getInt32(at + 4, true);
    const c = from.getInt32(at + 8, true);
    to[word] =
      lumaOf(a & 255, (a >> 8) & 255, (a >> 16) & 255) |
      (lumaOf(a >>> 24, b & 255, (b >> 8) & 255) << 8) |
      (lumaOf((b >> 16) & 255, b >>> 24, c & 255) << 16) |
      (lumaOf((c >> 8) & 255, (c >> 16) & 255, c >>> 24) << 24);
  }
  return 4 * to.length;
}

/** Colour becomes its luma, and grey stands for all three colours. A fourth value, alpha, is passed over. */
export function withChannels(frame: Omit<Frame, "channels"> & { readonly channels: number }, channels: 1 | 3): Frame {
  const { width, height, channels: step, data: from } = frame;
  if (step === channels) return frame as Frame;
  const data = new (from instanceof Uint16Array ? Uint16Array : Uint8Array)(width * height * channels);
  const done = step === 3 && from instanceof Uint8Array ? lumaByWords(from, data as Uint8Array) : 0;
  const [green, blue] = step === 1 ? [0, 0] : [1, 2];
  for (let at = done * step, to = done; to < data.length; at += step, to += channels) {
    if (channels === 1) data[to] = lumaOf(from[at]!, from[at + 1]!, from[at + 2]!);
    else {
      data[to] = from[at]!;
      data[to + 1] = from[at + green]!;
      data[to + 2] = from[at + blue]!;
    }
  }
  return { width, height, channels, data };
}
