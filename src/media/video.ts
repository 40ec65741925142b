/** Decodes a video file, frame by frame, through the system's ffmpeg. */
import { resolve } from "node:path";
import { UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import { decode, type Decoding, type Ffmpeg, type TimedFrame } from "./ffmpeg.js";

export const VIDEO_ENDING = /\.(mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g|m2?ts|ts|h26[45]|mjpe?g|3gp|nut|ogv|y4m)$/i;

/** ffmpeg goes by content, so without this list a playlist named clip.mp4 could make it read other files. */
const CONTAINERS = "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,m4v,h264,hevc,mjpeg,jpeg_pipe,nut,ogg,yuv4mpegpipe";

/** Many webcams and IP cameras put malformed notes of their own beside each frame. The pictures are whole. */
const ABOUT_NOTES = /unable to decode APP fields|SEI type \d+ size \d+ truncated/;

/** What a line of ffmpeg's log says is wrong with the file. Some containers only warn of a cut. */
function complaintIn(level: string, text: string): string | undefined {
  if (!["error", "fatal"].includes(level) && !(level === "warning" && /corrupt/i.test(text))) return undefined;
  if (ABOUT_NOTES.test(text)) return undefined;
  if (text.includes("not on whitelist")) return "its content is not in a known video format";
  if (text.includes("moov atom not found")) return "it lacks its index, as when a recording or a copy is cut short";
  return text.includes("matches no streams") ? "it has no video stream, or is cut short in its header" : text;
}

/** Formats that may start anywhere, as a recorded stream does. What comes before a key frame cannot be decoded. */
const JOINABLE = /^(mpegts|mpeg|mpegvideo|h264|hevc|flv)$/;

/** What ffmpeg's log says of a recording. */
export class RecordingLog {
  complaint?: string;
  format = "";
  /** ffmpeg makes up 25 frames a second for a bare stream that states no rate, and does not say that it did. */
  isUntimed = false;
  private hasKeyFrame = false;

  readonly add = (level: string, text: string): void => {
    this.complaint ??= complaintIn(level, text);
    const [, opened, probed] = /^Input #0, (?!concat)(\w+)|^Format (\w+)\S* probed/.exec(text) ?? [];
    // A playlist is probed before its parts.
    this.format = opened ?? (this.format || probed) ?? "";
    if (/^ +Stream #0:0.*: Video: (?!rawvideo)/.test(text))
      this.isUntimed =
        /jpeg$|_pipe$/.test(this.format) || (/^(h264|hevc)$/.test(this.format) && / (25|1200k) tbr/.test(text));
    if (this.hasKeyFrame || !text.includes(" iskey:1 ")) return;
    this.hasKeyFrame = true;
    if (JOINABLE.test(this.format)) this.complaint = undefined;
  };
}

export function damaged(name: string, frames: number, complaint: string): UserError {
  return new UserError(`${name} is cut short or damaged, and gave ${counted(frames, "frame")}: ${complaint}`);
}

/** ffmpeg's flags that open a video file, and nothing that it names. */
export function fileInput(path: string): string[] {
  return ["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS, "-i", `file:${resolve(path)}`];
}

/** Some of a file's frames: from `seek` seconds on, with the times that they have in the whole, and those of `select`. */
export interface Part extends Pick<Decoding, "select" | "grey"> {
  readonly seek?: number;
  /** Small frames decode with less work in one thread. */
  readonly oneThread?: boolean;
}

/** Every frame in order. A damaged file throws after the frames that it has. */
export async function* decodeFile(
  ffmpeg: Ffmpeg,
  path: string,
  signal?: AbortSignal,
  { seek, oneThread, ...wanted }: Part = {},
): AsyncGenerator<TimedFrame> {
  const input = [
    ...(oneThread ? ["-threads", "1", "-filter_threads", "1"] : []),
    ...(seek === undefined ? [] : ["-ss", `${seek}`, "-copyts", "-start_at_zero"]),
    ...fileInput(path),
  ];
  const log = new RecordingLog();
  let frames = 0;
  for await (const frame of decode(ffmpeg, { name: path, input, ...wanted, onLog: log.add, signal })) {
    frames++;
    yield log.isUntimed ? { ...frame, isUntimed: true } : frame;
  }
  if (frames === 0) throw new UserError(`cannot read the video ${path}: ${log.complaint ?? "it has no frames"}`);
  if (log.complaint !== undefined) throw damaged(path, frames, log.complaint);
}

export const isVideo = (path: string) => VIDEO_ENDING.test(path);
