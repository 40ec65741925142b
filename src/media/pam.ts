/** Splits ffmpeg's output into frames. PAM pictures state their own size and depth. */
import type { Frame } from "../vision/frame.js";
import { checkPixels } from "./images.js";

const PAM_HEADER = /^P7\nWIDTH (\d+)\nHEIGHT (\d+)\nDEPTH ([13])\nMAXVAL (255|65535)\nTUPLTYPE \w+\nENDHDR\n/;
const LONGEST_HEADER = 128;

/** A frame to be filled from the picture that `bytes` starts with, or nothing while its header is incomplete. */
function startPicture(bytes: Buffer, path: string): { frame: Frame; headerLength: number } | undefined {
  const header = PAM_HEADER.exec(bytes.toString("latin1", 0, LONGEST_HEADER));
  if (!header && bytes.length >= LONGEST_HEADER) throw new Error("ffmpeg wrote something other than a PAM picture");
  if (!header) return undefined;
  const size = { width: Number(header[1]), height: Number(header[2]) };
  checkPixels(path, size);
  const channels = header[3] === "1" ? 1 : 3;
  const data = new (header[4] === "255" ? Uint8Array : Uint16Array)(size.width * size.height * channels);
  return { frame: { ...size, channels, data }, headerLength: header[0].length };
}

/** Holds one frame at a time; ffmpeg waits on its pipe meanwhile. */
export async function* splitPictures(chunks: AsyncIterable<Buffer>, path: string): AsyncGenerator<Frame> {
  let unread: Buffer = Buffer.alloc(0);
  let frame: Frame | undefined;
  let filled = 0;
  for await (const chunk of chunks) {
    unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
    while (unread.length > 0) {
      if (!frame) {
        const started = startPicture(unread, path);
        if (!started) break;
        [frame, filled, unread] = [started.frame, 0, unread.subarray(started.headerLength)];
      }
      const bytes = Buffer.from(frame.data.buffer);
      const copied = unread.copy(bytes, filled);
      [filled, unread] = [filled + copied, unread.subarray(copied)];
      if (filled < bytes.length) break;
      if (frame.data instanceof Uint16Array) bytes.swap16();
      yield frame;
      frame = undefined;
    }
  }
}
