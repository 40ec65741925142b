/** Decodes a video file, frame by frame, through the system's ffmpeg. */
import { spawn } from "node:child_process";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Frame } from "../data/dataset.js";
import { checkPixels } from "../data/images.js";
import { messageOf, UserError } from "../errors.js";
import { findProgram, installCommand } from "../setup/programs.js";

export const VIDEO_ENDING = /\.(mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g|m2?ts|ts|h26[45]|mjpe?g|3gp|nut|ogv|y4m)$/i;

/** ffmpeg goes by content, so without this list a playlist named clip.mp4 could make it read other files. */
const CONTAINERS = "mov,matroska,avi,asf,flv,mpeg,mpegts,mpegvideo,m4v,h264,hevc,mjpeg,jpeg_pipe,nut,ogg,yuv4mpegpipe";

function argumentsFor(path: string): string[] {
  return [
    ["-nostdin", "-loglevel", "level+warning", "-protocol_whitelist", "file", "-format_whitelist", CONTAINERS],
    // Half of a frame's data would otherwise be decoded as a frame.
    ["-fflags", "+discardcorrupt"],
    // One rate on both sides sets timestamps aside, so that no frame is repeated or dropped. The flag that says so
    // directly changed its name between versions.
    ["-r", "1", "-i", `file:${resolve(path)}`, "-r", "1"],
    // Of these, ffmpeg takes the one that loses nothing, as it does for PNG. PAM pictures state their own size.
    ["-map", "0:V:0", "-vf", "format=gray|gray16be|rgb24|rgb48be", "-c:v", "pam", "-f", "image2pipe", "pipe:1"],
  ].flat();
}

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

/** What a line of ffmpeg's log says is wrong with the file. Some containers only warn of a cut. */
function complaintIn(line: string): string | undefined {
  const [, level, text = ""] = /\[(warning|error|fatal)\] (.*)/.exec(line) ?? [];
  if (level === undefined || (level === "warning" && !/corrupt/i.test(text))) return undefined;
  if (text.includes("not on whitelist")) return "its content is not in a known video format";
  if (text.includes("moov atom not found")) return "it lacks its index, as when a recording or a copy is cut short";
  return text.includes("matches no streams") ? "it has no video stream, or is cut short in its header" : text;
}

/** Every frame in order, upright, grey or RGB, of 8 or 16 bits. A damaged file throws after the frames that it has. */
export async function* readVideo(path: string): AsyncGenerator<Frame> {
  const program = findProgram("ffmpeg");
  if (!program) throw new UserError(`${path} is a video, and ffmpeg is not installed`, installCommand("ffmpeg"));
  const ffmpeg = spawn(program, argumentsFor(path), {
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, AV_LOG_FORCE_NOCOLOR: "1" },
  });
  let complaint: string | undefined;
  createInterface(ffmpeg.stderr).on("line", (line) => (complaint ??= complaintIn(line)));
  ffmpeg.on("error", (error) => (complaint ??= `ffmpeg did not start: ${messageOf(error)}`));
  const ended = new Promise((done) => ffmpeg.on("close", (status, signal) => done(signal ?? status)));

  try {
    let frames = 0;
    for await (const frame of splitPictures(ffmpeg.stdout, path)) {
      frames++;
      yield frame;
    }
    const status = await ended;
    if (status !== 0) complaint ??= `ffmpeg ended with ${String(status)}`;
    if (frames === 0) throw new UserError(`cannot read the video ${path}: ${complaint ?? "it has no frames"}`);
    if (complaint !== undefined) {
      const read = `${frames} ${frames === 1 ? "frame" : "frames"}`;
      throw new UserError(`${path} is cut short or damaged, and gave ${read}: ${complaint}`);
    }
  } finally {
    ffmpeg.kill("SIGKILL");
  }
}
