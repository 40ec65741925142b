/** Encodes annotated frames as a video, each at its own time. */
import { spawn } from "node:child_process";
import { extname, resolve } from "node:path";
import { createInterface } from "node:readline";
import sharp from "sharp";
import { messageOf, UsageError, UserError } from "../../base/errors.js";
import { findFfmpeg, type Ffmpeg } from "../../media/ffmpeg.js";
import { endingOf } from "../../system/programs.js";
import type { Frame } from "../../vision/frame.js";
import { formatSize, type Size } from "../../vision/size.js";
import type { Destination, FrameResult, Output } from "./output.js";

/** In its comment. A live source's video is a recording, which nothing replaces. */
const markOf = (isLive: boolean) => `${isLive ? "recorded" : "drawn from files"} by suavc detect`;
export const MOVIE_MARKS = { replaceable: new RegExp(markOf(false)), any: / by suavc detect/ };
/** In pixels: the most that the encoders take. */
const LONGEST_SIDE = 16_384;

/** In fragments, an MP4 needs no index at its end: it plays after a power cut, and takes no memory as it grows. */
const FRAGMENTS = ["-movflags", "+frag_keyframe+empty_moov+default_base_moof"];
const CONTAINERS: Record<string, string[] | undefined> = {
  ".mp4": ["-f", "mp4", ...FRAGMENTS],
  ".mkv": ["-f", "matroska"],
};
const TICKS_A_SECOND = 1000;

/** IVF is the simplest container from which ffmpeg takes raw pictures with their times. */
function ivfHeader({ width, height }: Size): Buffer {
  const header = Buffer.alloc(32);
  header.write("DKIF\0\0\x20\0RGB\x18", "latin1");
  header.writeUInt16LE(width, 12);
  header.writeUInt16LE(height, 14);
  header.writeUInt32LE(TICKS_A_SECOND, 16);
  header.writeUInt32LE(1, 20);
  return header;
}

function ivfFrameHeader(bytes: number, tick: number): Buffer {
  const header = Buffer.alloc(12);
  header.writeUInt32LE(bytes);
  header.writeBigUInt64LE(BigInt(tick), 4);
  return header;
}

function startEncoder({ program, keepTimes, hasX264 }: Ffmpeg, path: string, flags: readonly string[]) {
  const args = [
    ["-loglevel", "error", "-f", "ivf", "-c:v", "rawvideo", "-i", "pipe:0"],
    // Players want 4:2:0, which has no odd sides.
    ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p", ...keepTimes, "-enc_time_base", `1:${TICKS_A_SECOND}`],
    // A drone of a few pixels is the first thing that an ordinary quality loses.
    hasX264 ? ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-bf", "0"] : ["-c:v", "mpeg4", "-q:v", "2"],
    ["-g", "60", ...flags, "-y", `file:${resolve(path)}`],
  ];
  // Detached, it is out of Ctrl-C's reach, and finishes the file when its input ends.
  const child = spawn(program, args.flat(), { stdio: ["pipe", "ignore", "pipe"], detached: true });
  let complaint: string | undefined;
  createInterface(child.stderr).on("line", (line) => (complaint ??= line));
  child.on("error", (error) => (complaint ??= messageOf(error)));
  // A failed write means that ffmpeg has gone, and its own words say why.
  child.stdin.on("error", () => {});
  const ended = endingOf(child);
  const finish = async () => {
    child.stdin.end();
    const status = await ended;
    // Some versions end with 0 when the disk is full.
    if (status !== 0) complaint ??= `ffmpeg ended with ${status}`;
    if (complaint !== undefined) throw new UserError(`cannot write the video ${path}: ${complaint}`);
  };
  const send = async (bytes: Frame["data"]) => {
    if (await new Promise((done) => child.stdin.write(bytes, done))) await finish();
  };
  return { send, finish };
}

export function movieOutput(
  { name, create }: Destination,
  isLive: boolean,
  draw: (result: FrameResult, pixels: Frame) => Promise<Frame>,
): Output {
  const container = CONTAINERS[extname(name).toLowerCase()];
  if (!container) throw new UsageError(`the video's name, ${name}, must end in .mp4 or .mkv`);
  const ffmpeg = findFfmpeg(name);
  let encoder: ReturnType<typeof startEncoder> | undefined;
  let size: Size | undefined;
  let tick = -1;
  return {
    async write(result, pixels) {
      const { data, width, height } = await draw(result, pixels);
      const drawn = { width, height };
      size ??= drawn;
      // A camera may come back at another size.
      const fitted =
        formatSize(drawn) === formatSize(size)
          ? data
          : await sharp(data, { raw: { ...drawn, channels: 3 } })
              .resize({ ...size, fit: "contain" })
              .toBuffer();
      if (!encoder) {
        if (Math.max(size.width, size.height) > LONGEST_SIDE)
          throw new UserError(
            `cannot write the video ${name}: ${formatSize(size)} is over ${LONGEST_SIDE} pixels a side`,
          );
        encoder = startEncoder(ffmpeg, await create(), ["-metadata", `comment=${markOf(isLive)}`, ...container]);
        await encoder.send(ivfHeader(size));
      }
      tick = Math.max(tick + 1, Math.round(result.time! * TICKS_A_SECOND));
      await encoder.send(ivfFrameHeader(fitted.length, tick));
      await encoder.send(fitted);
    },
    close: () => encoder?.finish(),
  };
}
