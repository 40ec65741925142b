/** What a video file holds, learned without decoding it where its container can be believed. */
import { execFile } from "node:child_process";
import { readFile, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { messageOf, UserError } from "../base/errors.js";
import { gathered, groupBy, stepsBetween } from "../base/lists.js";
import { makeFolder } from "../system/atomic-write.js";
import { sha256 } from "../system/digest.js";
import { readPart } from "../system/files.js";
import { cachePath } from "../system/paths.js";
import type { Size } from "../vision/size.js";
import { findFfmpeg } from "./ffmpeg.js";
import { decodeFile, fileInput, RecordingLog } from "./video.js";

/** Takes a new number whenever an index changes, so that no cache keeps the old ones. */
const CACHE_FOLDER = "video-index-1";
const IDENTITY_BYTES = 1 << 16;
/** Starting ffmpeg costs more than listing a short clip, so up to this many files, or bytes, share one start. */
const GROUP = { files: 32, bytes: 32 << 20 };
/** In these, each packet is one frame and states when it is shown. */
const PLAIN_CONTAINER = /\.(mp4|m4v|mov|mkv|webm)$/i;
const PLAIN_CODEC = /^(h264|hevc|vp9|av1|mjpeg|ffv1|prores|png|rawvideo)$/;
/** In seconds. Times that are closer are the same. */
export const SAME_TIME = 1e-4;

/** The size is the first frame's, upright. */
export interface VideoIndex extends Size {
  readonly path: string;
  /** Whether it stores more than 8 bits a sample. */
  readonly deep: boolean;
  /** Of every frame, in seconds, as `detect` gives them. */
  readonly times: readonly number[];
  /** Whether the file states no times, so that ffmpeg made these up. */
  readonly isUntimed?: boolean;
  /** The frames that decoding can start from, in order, from 0. */
  readonly keyFrames: readonly number[];
  /** Added to a time, it gives the container's own, which is what a seek goes by. */
  readonly shift: number;
  /** Whether every frame was decoded to make this, which shows that none is damaged. */
  readonly proven?: boolean;
}

interface Packet {
  readonly time: number;
  readonly bytes: number;
  /** As ffmpeg writes them, which is not at all for a key frame. */
  readonly flags?: string;
}

interface Stream extends Size {
  readonly codec: string;
  readonly packets: readonly Packet[];
}

/** ffmpeg's own list of what it would write of each file's video. It throws on any complaint. */
async function listStreams(paths: readonly string[], output: readonly string[]): Promise<Stream[]> {
  const inputs = paths.flatMap((path) => ["-threads", "1", ...fileInput(path)]);
  const maps = paths.flatMap((_, index) => ["-map", `${index}:V:0`]);
  const start = ["-nostdin", "-loglevel", "level+warning", "-copyts", "-start_at_zero"];
  const args = [...start, ...inputs, ...maps, ...output, "-f", "framecrc", "pipe:1"];
  const { stdout, stderr } = await promisify(execFile)(findFfmpeg(paths[0]!).program, args, { maxBuffer: Infinity });
  const log = new RecordingLog();
  for (const [, level, text] of stderr.matchAll(/\[(warning|error|fatal)\] (.*)/g)) log.add(level!, text!);
  if (log.complaint) throw new Error(log.complaint);

  // A row is: stream, time of decoding, time of showing, duration, bytes, checksum, flags.
  const rows = groupBy(stdout.matchAll(/^(\d+),.*?,(.*?),.*?,(.*?), \w+(?:, F=(\w+))?/gm), ([, stream]) => stream);
  return paths.map((_, index) => {
    const header = (name: string) => new RegExp(`^#${name} ${index}: (.*)`, "m").exec(stdout)![1]!;
    const [count, perSecond] = header("tb").split("/").map(Number);
    const [width, height] = header("dimensions").split("x").map(Number);
    const packets = rows.get(`${index}`)!.map(([, , ticks, bytes, flags]) => {
      return { time: (Number(ticks) * count!) / perSecond!, bytes: Number(bytes), flags };
    });
    return { codec: header("codec_id"), width: width!, height: height!, packets };
  });
}

const listPackets = (paths: readonly string[]) => listStreams(paths, ["-c", "copy", "-copyinkf"]);
const listFirstFrames = (paths: readonly string[]) =>
  listStreams(paths, ["-vf", "trim=end_frame=1,format=gray|gray16be", "-filter_threads", "1", "-threads", "1"]);

const inShownOrder = (packets: readonly Packet[]) => packets.toSorted((a, b) => a.time - b.time);

/** Nothing, unless each packet is sure to give one frame: a cut between key frames, for one, leaves some that do not. */
function fromPackets(path: string, { codec, packets }: Stream, first: Stream): VideoIndex | undefined {
  const shown = inShownOrder(packets);
  const times = shown.map(({ time }) => time);
  const isPlain =
    PLAIN_CONTAINER.test(path) &&
    PLAIN_CODEC.test(codec) &&
    shown[0] === packets[0] &&
    !shown[0]!.flags &&
    packets.every(({ flags = "0x0" }) => flags === "0x0") &&
    stepsBetween(times).every((step) => step > 2 * SAME_TIME);
  if (!isPlain) return undefined;
  const { width, height } = first;
  const keyFrames = shown.flatMap(({ flags }, frame) => (flags ? [] : frame));
  return { path, width, height, deep: first.packets[0]!.bytes > width * height, times, keyFrames, shift: 0 };
}

async function fromFrames(path: string): Promise<VideoIndex> {
  const ffmpeg = findFfmpeg(path);
  const times: number[] = [];
  for await (const { time } of decodeFile(ffmpeg, path, undefined, { select: "crop=2:2" })) times.push(time);
  const [first] = await gathered(decodeFile(ffmpeg, path, undefined, { select: "trim=end_frame=1" }));
  const { width, height, data } = first!.pixels;
  const deep = data instanceof Uint16Array;

  // Counted from the end, since it is the first packets that may give no frame.
  const [stream] = await listPackets([path]).catch(() => []);
  const shown = inShownOrder(stream?.packets ?? []).slice(-times.length);
  const shift = (shown[0]?.time ?? 0) - times[0]!;
  const agree = times.every((time, frame) => Math.abs(time + shift - (shown[frame]?.time ?? NaN)) < SAME_TIME);
  const keyFrames = times.flatMap((_, frame) => (frame === 0 || (agree && !shown[frame]!.flags) ? frame : []));
  return {
    path,
    width,
    height,
    deep,
    times,
    keyFrames,
    shift: agree ? shift : 0,
    proven: true,
    isUntimed: first!.isUntimed,
  };
}

/** Its cache file is named by its size, time and first bytes, so that moving it keeps its index and changing it does not. */
async function lookUp(path: string) {
  const { size, mtimeMs } = await stat(path);
  const name = sha256(Buffer.concat([Buffer.from(`${size} ${mtimeMs} `), await readPart(path, IDENTITY_BYTES)]));
  const file = cachePath(CACHE_FOLDER, `${name.slice(0, 32)}.json`);
  const known = await readFile(file, "utf8")
    .then((text) => ({ ...(JSON.parse(text) as VideoIndex), path }))
    .catch(() => undefined);
  return { path, size, file, known };
}

/** The cache only saves time: it may be read-only, and half a file in it does not parse. */
async function keep(file: string, index: VideoIndex): Promise<void> {
  try {
    makeFolder(dirname(file));
    await writeFile(file, JSON.stringify({ ...index, path: undefined }));
  } catch {
    return;
  }
}

/** An index for each file that its packets describe. One bad file spoils its group, which is then halved. */
async function fromGroup(paths: readonly string[]): Promise<VideoIndex[]> {
  try {
    const [streams, firsts] = await Promise.all([listPackets(paths), listFirstFrames(paths)]);
    return paths.flatMap((path, index) => fromPackets(path, streams[index]!, firsts[index]!) ?? []);
  } catch {
    if (paths.length === 1) return [];
    const half = Math.ceil(paths.length / 2);
    return [...(await fromGroup(paths.slice(0, half))), ...(await fromGroup(paths.slice(half)))];
  }
}

/** Returns a function from a video to its index. `expected` are those that may be asked for, in the likely order. */
export function videoIndexer(expected: readonly string[], log?: (line: string) => void) {
  const listed = new Map<string, VideoIndex | undefined>();
  const list = async (path: string, size: number) => {
    const group = [path];
    for (const other of expected.slice(expected.indexOf(path) + 1)) {
      const next = await lookUp(other).catch(() => undefined);
      if (!next || next.known || listed.has(other) || !PLAIN_CONTAINER.test(other)) break;
      if (group.length === GROUP.files || (size += next.size) > GROUP.bytes) break;
      group.push(other);
    }
    for (const member of group) listed.set(member, undefined);
    for (const index of await fromGroup(group)) listed.set(index.path, index);
  };

  return async (path: string): Promise<VideoIndex> => {
    const { size, file, known } = await lookUp(path).catch((error: unknown) => {
      throw new UserError(messageOf(error));
    });
    if (known) return known;
    findFfmpeg(path);
    if (!listed.has(path) && PLAIN_CONTAINER.test(path)) await list(path, size);
    if (!listed.get(path)) log?.(`counting the frames of ${path}`);
    const index = listed.get(path) ?? (await fromFrames(path));
    await keep(file, index);
    return index;
  };
}
