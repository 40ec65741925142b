/** Finds the system's ffmpeg, and decodes one input with it. */
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { messageOf, UserError } from "../base/errors.js";
import { endingOf, findProgram, installCommand } from "../system/programs.js";
import type { Frame } from "../vision/frame.js";
import { splitPictures } from "./pam.js";

export interface Ffmpeg {
  readonly program: string;
  /** The output's flags that pass each frame on once, with its own time. Their name changed in 5.1. */
  readonly keepTimes: readonly string[];
  readonly hasX264: boolean;
}

export interface TimedFrame {
  readonly pixels: Frame;
  /** Within its source, from 0. Dropped frames count. */
  readonly index: number;
  /** When it is shown, in seconds from the source's start. */
  readonly time: number;
  /** When a live source's frame was decoded, in milliseconds since 1970. */
  readonly arrival?: number;
}

/** The version of libavformat in each release, as major × 1000 + minor. Builds from git state no other. */
const RELEASE = { "4.3": 58_045, "5.1": 59_027 };

const known = new Map<string, Ffmpeg>();

function inspect(program: string): Ffmpeg {
  let banner: string;
  try {
    banner = execFileSync(program, ["-version"], { encoding: "utf8", stdio: "pipe" });
  } catch (error) {
    throw new UserError(`ffmpeg does not run: ${messageOf(error).trim()}`, installCommand("ffmpeg"));
  }
  const [, major, minor] = /^libavformat\s+(\d+)\.\s*(\d+)/m.exec(banner) ?? [];
  const version = 1000 * Number(major) + Number(minor);
  if (version < RELEASE["4.3"]) throw new UserError(`${program} is older than 4.3`, "Put a newer ffmpeg on PATH.");
  const keepTimes = [version < RELEASE["5.1"] ? "-vsync" : "-fps_mode", "passthrough"];
  return { program, keepTimes, hasX264: banner.includes("--enable-libx264") };
}

/** `name` is the video that needs it. */
export function findFfmpeg(name: string): Ffmpeg {
  const program = findProgram("ffmpeg");
  if (!program) throw new UserError(`${name} is a video, and ffmpeg is not installed`, installCommand("ffmpeg"));
  if (!known.has(program)) known.set(program, inspect(program));
  return known.get(program)!;
}

const FILTERS = [
  // Of these, ffmpeg takes the one that loses nothing, as it does for PNG.
  "format=gray|gray16be|rgb24|rgb48be",
  // Pictures carry no time, so each one's goes to a pipe of its own, in microseconds. Only a marked frame is printed.
  "settb=AVTB,metadata=add:key=suavc:value=1,metadata=print:key=suavc:direct=1:file='pipe\\:3'",
].join();

/** In seconds. A frame with no time of its own follows at the last step. */
async function* timesIn(lines: AsyncIterable<string>): AsyncGenerator<number, undefined> {
  let [last, step] = [0, 0];
  for await (const line of lines) {
    const stamp = /^frame:\d+\s+pts:(\S+)/.exec(line)?.[1];
    if (stamp === undefined) continue;
    const time = stamp === "NOPTS" ? last + step : Number(stamp);
    [last, step] = [time, time - last];
    yield time / 1e6;
  }
}

export interface Decoding {
  /** For messages. */
  readonly name: string;
  /** ffmpeg's flags up to and including `-i` and its value. */
  readonly input: readonly string[];
  /** Told each line of ffmpeg's log, and of a bad ending as a fatal one. */
  readonly onLog: (level: string, text: string) => void;
  /** Ends the frames early, with no error. */
  readonly signal?: AbortSignal;
}

/** The first video stream's frames in order: upright, grey or RGB, of 8 or 16 bits. ffmpeg waits for the caller. */
export async function* decode(ffmpeg: Ffmpeg, { name, input, onLog, signal }: Decoding): AsyncGenerator<TimedFrame> {
  const args = [
    ["-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info"],
    // Half of a frame's data would otherwise be decoded as a frame.
    ["-fflags", "+discardcorrupt", ...input],
    ["-map", "0:V:0", "-vf", FILTERS, ...ffmpeg.keepTimes, "-c:v", "pam", "-f", "image2pipe", "pipe:1"],
  ];
  const child = spawn(ffmpeg.program, args.flat(), {
    stdio: ["ignore", "pipe", "pipe", "pipe"],
    env: { ...process.env, AV_LOG_FORCE_NOCOLOR: "1" },
    signal,
    killSignal: "SIGKILL",
  });
  createInterface(child.stderr!).on("line", (line) => {
    const [, level, text] = /\[(info|warning|error|fatal)\] (.*)/.exec(line) ?? [];
    // Frames that are unevenly spaced can share a tick of the output's clock, which nothing reads.
    if (level && !text!.includes("increasing dts to muxer")) onLog(level, text!);
  });
  child.on("error", (error) => signal?.aborted || onLog("fatal", `ffmpeg did not start: ${messageOf(error)}`));
  const ended = endingOf(child);
  const stamps = createInterface(child.stdio[3] as Readable)[Symbol.asyncIterator]();
  const times = timesIn({ [Symbol.asyncIterator]: () => stamps });

  try {
    let index = 0;
    for await (const pixels of splitPictures(child.stdout!, name)) {
      const { value: time } = await times.next();
      if (time === undefined) throw new Error("ffmpeg gave a frame without its time");
      yield { pixels, index: index++, time };
    }
    const status = await ended;
    if (status !== 0 && !signal?.aborted) onLog("fatal", `ffmpeg ended with ${status}`);
  } finally {
    child.kill("SIGKILL");
    for (const pipe of child.stdio) pipe?.destroy();
  }
}
