/** Splits ffmpeg's raw output into frames, whose sizes and times come from its log. */
import type { Frame } from "../vision/frame.js";
import { formatSize, type Size } from "../vision/size.js";

/** ffmpeg's names for the pixels that we take. Of these it picks the one that loses nothing, as it does for PNG. */
export const PIXEL_FORMATS = ["gray", "gray16le", "rgb24", "rgb48le"];

export interface Layout extends Size {
  /** One of `PIXEL_FORMATS`. */
  readonly format: string;
}

const formOf = (layout: Layout) => `${formatSize(layout)} ${layout.format}`;

function emptyFrame({ width, height, format }: Layout): Frame {
  const channels = format.startsWith("gray") ? 1 : 3;
  const data = new (format.endsWith("le") ? Uint16Array : Uint8Array)(width * height * channels);
  return { width, height, channels, data };
}

/**
 * Holds one frame at a time; ffmpeg waits on its pipe meanwhile. `describe` tells of each frame in turn. Where `convert`
 * makes another frame of it, its memory serves again.
 */
export async function* splitFrames<Described extends Layout>(
  chunks: AsyncIterable<Buffer>,
  describe: () => Promise<Described>,
  convert = (frame: Frame) => frame,
): AsyncGenerator<[Frame, Described]> {
  let current: { frame: Frame; bytes: Buffer; described: Described } | undefined;
  let spare: typeof current;
  let filled = 0;
  for await (const chunk of chunks) {
    for (let used = 0; used < chunk.length;) {
      if (!current) {
        const described = await describe();
        const frame = spare && formOf(spare.described) === formOf(described) ? spare.frame : emptyFrame(described);
        current = { frame, bytes: Buffer.from(frame.data.buffer), described };
      }
      const copied = chunk.copy(current.bytes, filled, used);
      [filled, used] = [filled + copied, used + copied];
      if (filled < current.bytes.length) break;
      const converted = convert(current.frame);
      spare = converted === current.frame ? undefined : current;
      yield [converted, current.described];
      [current, filled] = [undefined, 0];
    }
  }
}

/** Levels that span 16 bits, as levels that span 8. */
export function toEightBits(frame: Frame): Frame {
  const { data: wide } = frame;
  if (!(wide instanceof Uint16Array)) return frame;
  const data = new Uint8Array(wide.length);
  for (let at = 0; at < data.length; at++) data[at] = Math.round(wide[at]! / 257);
  return { ...frame, data };
}
