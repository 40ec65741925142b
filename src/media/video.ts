/** Decodes a video file, frame by frame, through the system's ffmpeg. */
import { resolve } from "node:path";
import { UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import type { Frame } from "../vision/frame.js";
import { decode, findFfmpeg, type Ffmpeg, type TimedFrame } from "./ffmpeg.js";

export const VIDEO_ENDING = /\.(mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g|m2?ts|ts|h26[45]|mjpe?g|3gp|nut|ogv|y4m)$/i;

/** ffmpeg goes by content, so without this list a playlist named clip.mp4 could make it read other files. */
const CONTAINERS = "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,m4v,h264,hevc,mjpeg,jpeg_pipe,nut,ogg,yuv4mpegpipe";

/** Many webcams and IP cameras put malformed notes of their own beside each frame. The pictures are whole. */
const ABOUT_NOTES = /unable to decode APP fields|SEI type \d+ size \d+ truncated/;

/** What a line of ffmpeg's log says is wrong with the file. Some containers only warn of a cut. */
export function complaintIn(level: string, text: string): string | undefined {
  if (level === "info" || (level === "warning" && !/corrupt/i.test(text))) return undefined;
  if (ABOUT_NOTES.test(text)) return undefined;
  if (text.includes("not on whitelist")) return "its content is not in a known video format";
  if (text.includes("moov atom not found")) return "it lacks its index, as when a recording or a copy is cut short";
  return text.includes("matches no streams") ? "it has no video stream, or is cut short in its header" : text;
}

export function damaged(name: string, frames: number, complaint: string): UserError {
  return new UserError(`${name} is cut short or damaged, and gave ${counted(frames, "frame")}: ${complaint}`);
}

/** Every frame in order. A damaged file throws after the frames that it has. */
export async function* decodeFile(ffmpeg: Ffmpeg, path: string, signal?: AbortSignal): AsyncGenerator<TimedFrame> {
  const input = ["-protocol_whitelist", "file", "-format_whitelist", CONTAINERS, "-i", `file:${resolve(path)}`];
  let complaint: string | undefined;
  const onLog = (level: string, text: string) => (complaint ??= complaintIn(level, text));
  let frames = 0;
  for await (const frame of decode(ffmpeg, { name: path, input, onLog, signal })) {
    frames++;
    yield frame;
  }
  if (frames === 0) throw new UserError(`cannot read the video ${path}: ${complaint ?? "it has no frames"}`);
  if (complaint !== undefined) throw damaged(path, frames, complaint);
}

/** The pixels alone, for callers that keep their thread free. */
export async function* readVideo(path: string): AsyncGenerator<Frame> {
  for await (const { pixels } of decodeFile(findFfmpeg(path), path)) yield pixels;
}

export const isVideo = (path: string) => VIDEO_ENDING.test(path);
