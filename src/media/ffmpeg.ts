/** Finds the system's ffmpeg, and decodes one input with it. */
import { execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import { messageOf, UserError } from "../base/errors.js";
import { endingOf, findProgram, installCommand, killWithUs } from "../system/programs.js";
import { withChannels, type Frame } from "../vision/frame.js";
import { checkPixels } from "./images.js";
import { PIXEL_FORMATS, splitFrames, toEightBits, type Layout } from "./raw-frames.js";

export interface Ffmpeg {
  readonly program: string;
  /** The output's flags that pass each frame on once, with its own time. Their name changed in 5.1. */
  readonly keepTimes: readonly string[];
  readonly hasX264: boolean;
  /** Whether a concat script can give an input its options, as it can from 5.0. */
  readonly hasScriptOptions: boolean;
}

export interface TimedFrame {
  readonly pixels: Frame;
  /** Within its source, from 0. Dropped frames count. */
  readonly index: number;
  /** When it is shown, in seconds from the source's start. */
  readonly time: number;
  /** The source records no times, and ffmpeg made this one up. */
  readonly isUntimed?: boolean;
  /** When a live source's frame was decoded, in milliseconds since 1970. */
  readonly arrival?: number;
}

/** The version of libavformat in each release, as major × 1000 + minor. Builds from git state no other. */
const RELEASE = { "4.4": 58_076, "5.0": 59_016, "5.1": 59_027 };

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
  if (version < RELEASE["4.4"]) throw new UserError(`${program} is older than 4.4`, "Put a newer ffmpeg on PATH.");
  return {
    program,
    keepTimes: [version < RELEASE["5.1"] ? "-vsync" : "-fps_mode", "passthrough"],
    hasX264: banner.includes("--enable-libx264"),
    hasScriptOptions: version >= RELEASE["5.0"],
  };
}

/** `name` is the video that needs it. */
export function findFfmpeg(name: string): Ffmpeg {
  const program = findProgram("ffmpeg");
  if (!program) throw new UserError(`${name} is a video, and ffmpeg is not installed`, installCommand("ffmpeg"));
  if (!known.has(program)) known.set(program, inspect(program));
  return known.get(program)!;
}

/** Raw pixels carry no size or time, so `showinfo` logs each frame's, with the time in microseconds. */
const FILTERS = [`format=${PIXEL_FORMATS.join("|")}`, "settb=AVTB", "showinfo=checksum=0"];
const FRAME_LINE = /\bn: *\d+ pts: *(\S+) .* fmt:(\w+) .* s:(\d+)x(\d+) /;

/** The pixels in which a thermal camera's counts are stored. Any other video is a picture, however many bits it has. */
const COUNTS = /, (gray1[246]|ya16|bayer_\w+16|gbra?p16|(rgb|bgr)(48|a64))[lb]e/;

/** What ffmpeg's log tells of the frames on its other pipe. */
class FrameLog {
  holdsCounts?: boolean;
  private hasStarted = false;
  private isClosed = false;
  /** When the source's pixels change, ffmpeg goes on writing the first frame's kind. */
  private format?: string;
  private readonly unread: (Layout & { time: number })[] = [];
  private readonly changes = new EventEmitter();
  private last = { time: 0, step: 0 };

  add(line: string): void {
    if (!this.hasStarted) {
      if (/Stream #0:.*: Video: (?!.*attached pic)/.test(line)) this.holdsCounts ??= COUNTS.test(line);
      // The input's own text is logged before this, and must not pass for a frame.
      this.hasStarted = line.endsWith("] Stream mapping:");
      return;
    }
    const [, stamp, format, width, height] = FRAME_LINE.exec(line) ?? [];
    if (!format) return;
    // A frame with no time of its own follows at the last step.
    const time = stamp === "NOPTS" ? this.last.time + this.last.step : Number(stamp);
    this.last = { time, step: time - this.last.time };
    this.unread.push({ format: (this.format ??= format), width: +width!, height: +height!, time: time / 1e6 });
    this.changes.emit("change");
  }

  close(): void {
    this.isClosed = true;
    this.changes.emit("change");
  }

  async next() {
    if (this.unread.length === 0 && !this.isClosed) await once(this.changes, "change");
    if (this.unread.length === 0) throw new Error("ffmpeg gave a frame without its size and time");
    return this.unread.shift()!;
  }
}

export interface Decoding {
  /** For messages. */
  readonly name: string;
  /** ffmpeg's flags up to and including `-i` and its value. */
  readonly input: readonly string[];
  /** For its standard input. */
  readonly script?: string;
  /** A filter that picks frames, before they are converted. */
  readonly select?: string;
  /** Colour is given as its luma. */
  readonly grey?: boolean;
  /** It may wait for its source for ever, and so must be killed if this process is. */
  readonly isLive?: boolean;
  readonly logLevel?: "info" | "debug" | "trace";
  /** Told each line of ffmpeg's log, those on a frame before that frame comes, and of a bad ending as a fatal one. */
  readonly onLog: (level: string, text: string) => void;
  /** Ends the frames early, with no error. */
  readonly signal?: AbortSignal;
}

/**
 * The first video stream's frames in order, each in its own size: upright, grey or RGB, of 8 bits, or of 16 for counts.
 * ffmpeg waits for the caller.
 */
export async function* decode(ffmpeg: Ffmpeg, decoding: Decoding): AsyncGenerator<TimedFrame> {
  const { name, input, select = [], logLevel = "info", onLog, signal } = decoding;
  const args = [
    ["-nostdin", "-hide_banner", "-nostats", "-loglevel", `repeat+level+${logLevel}`],
    // Half of a frame's data would otherwise be decoded as a frame.
    ["-fflags", "+discardcorrupt", ...input],
    ["-map", "0:V:0", "-map_metadata", "-1", "-map_chapters", "-1", "-vf", [select, FILTERS].flat().join()],
    [...ffmpeg.keepTimes, "-noautoscale", "-c:v", "rawvideo", "-f", "rawvideo", "pipe:1"],
  ];
  const env = { ...process.env, AV_LOG_FORCE_NOCOLOR: "1" };
  const child = spawn(ffmpeg.program, args.flat(), { env, signal, killSignal: "SIGKILL" });
  if (decoding.isLive) killWithUs(child);
  // If ffmpeg has gone without reading it, its log says why.
  child.stdin.on("error", () => {}).end(decoding.script);
  const log = new FrameLog();
  const lines = createInterface(child.stderr).on("close", () => log.close());
  lines.on("line", (line) => {
    const [, level, text] = /\[(trace|debug|verbose|info|warning|error|fatal)\] (.*)/.exec(line) ?? [];
    // Frames that are unevenly spaced can share a tick of the output's clock, which nothing reads.
    if (level && !text!.includes("increasing dts to muxer")) onLog(level, text!);
    log.add(line);
  });
  child.on("error", (error) => signal?.aborted || onLog("fatal", `ffmpeg did not start: ${messageOf(error)}`));
  const ended = endingOf(child);
  const describe = () => log.next().then((frame) => (checkPixels(name, frame), frame));
  const convert = (raw: Frame) => {
    const frame = log.holdsCounts ? raw : toEightBits(raw);
    return decoding.grey ? withChannels(frame, 1) : frame;
  };

  try {
    let index = 0;
    for await (const [pixels, { time }] of splitFrames(child.stdout, describe, convert))
      yield { pixels, index: index++, time };
    const status = await ended;
    if (status !== 0 && !signal?.aborted) onLog("fatal", `ffmpeg ended with ${status}`);
  } finally {
    child.kill("SIGKILL");
    for (const pipe of child.stdio) pipe?.destroy();
  }
}
