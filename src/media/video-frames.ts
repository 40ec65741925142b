/** Keeps a video's frames in the cache as PNG files. They are numbered and decoded just as `detect` does it. */
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import pMap from "p-map";
import sharp from "sharp";
import { messageOf, UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import { readPart } from "../system/files.js";
import { cachePath } from "../system/paths.js";
import type { Frame } from "../vision/frame.js";
import { readVideo } from "./video.js";

/** Takes a new number whenever extraction changes, so that no cache keeps the old frames. */
const CACHE_FOLDER = "video-frames-1";
const IDENTITY_BYTES = 1 << 20;
const FRAMES_AT_ONCE = 4;
const COUNT_FILE = "count.txt";

/** The fault lies with the video or with ffmpeg, and not with the cache. */
export class VideoError extends UserError {}

/** Named by the video's size, time and first bytes, so that moving it keeps its frames and changing it does not. */
async function folderOf(video: string): Promise<string> {
  try {
    const { size, mtimeMs } = await stat(video);
    const hash = createHash("sha256").update(`${size} ${mtimeMs} `);
    hash.update(await readPart(video, IDENTITY_BYTES));
    return cachePath(CACHE_FOLDER, hash.digest("hex").slice(0, 32));
  } catch (error) {
    throw new VideoError(messageOf(error));
  }
}

/** Whole or not at all, even while another process extracts the same frame. */
async function keep(folder: string, name: string, content: Uint8Array | string): Promise<void> {
  const aside = join(folder, `.partial-${randomUUID()}`);
  try {
    await mkdir(folder, { recursive: true });
    await writeFile(aside, content);
    await rename(aside, join(folder, name));
  } catch (error) {
    await rm(aside, { force: true }).catch(() => {});
    throw new UserError(
      `cannot keep a video's frames in ${folder}: ${messageOf(error)}`,
      "SUAVC_CACHE moves the cache.",
    );
  }
}

/** The frames up to `last`, each with its number. */
async function* numbered(video: string, last = Infinity): AsyncGenerator<[number, Frame]> {
  let number = 0;
  try {
    for await (const frame of readVideo(video)) {
      yield [number, frame];
      if (number++ === last) return;
    }
  } catch (error) {
    throw error instanceof UserError ? new VideoError(error.message, error.hint) : error;
  }
}

/** Decodes the video once, since containers misstate their length and hide damage. */
export async function countFrames(video: string, log?: (line: string) => void): Promise<number> {
  const folder = await folderOf(video);
  let count = Number(await readFile(join(folder, COUNT_FILE), "utf8").catch(() => 0));
  if (count > 0) return count;
  log?.(`counting the frames of ${video}`);
  for await (const [number] of numbered(video)) count = number + 1;
  await keep(folder, COUNT_FILE, `${count}`);
  return count;
}

function encode({ data, ...raw }: Frame): Promise<Buffer> {
  const [wide, grey] = [data instanceof Uint16Array, raw.channels === 1];
  const space = wide ? (grey ? "grey16" : "rgb16") : grey ? "b-w" : "srgb";
  return sharp(data, { raw }).toColourspace(space).png({ compressionLevel: 2, adaptiveFiltering: true }).toBuffer();
}

const fileOf = (frame: number) => `${String(frame).padStart(6, "0")}.png`;

/** Extracts those of `frames` that the cache lacks, and returns where each frame is. */
export async function extractFrames(video: string, frames: readonly number[], log?: (line: string) => void) {
  const folder = await folderOf(video);
  const kept = new Set(await readdir(folder).catch(() => []));
  const lacking = new Set(frames.filter((frame) => !kept.has(fileOf(frame))));
  if (lacking.size > 0) {
    log?.(`extracting ${counted(lacking.size, "frame")} of ${video} into ${folder}`);
    const last = [...lacking].reduce((a, b) => Math.max(a, b));
    const save = async ([number, frame]: [number, Frame]) => {
      if (lacking.delete(number)) await keep(folder, fileOf(number), await encode(frame));
    };
    const decoded = numbered(video, last);
    await pMap(decoded, save, { concurrency: FRAMES_AT_ONCE }).finally(() => decoded.return(undefined));
    if (lacking.size > 0) throw new VideoError(`it ends before frame ${last}`);
  }
  return (frame: number) => join(folder, fileOf(frame));
}
