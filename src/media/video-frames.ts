/** Decodes chosen frames of a video, and as few others as it can. They are numbered and decoded as `detect` does it. */
import { UserError } from "../base/errors.js";
import type { Frame } from "../vision/frame.js";
import { findFfmpeg } from "./ffmpeg.js";
import { SAME_TIME, type VideoIndex } from "./video-index.js";
import { decodeFile } from "./video.js";

/** Starting ffmpeg takes about as long as decoding this many pixels. */
export const START_PIXELS = 80e6;
/** Up to this many pixels a frame, threads cost more than they save. */
const SMALL_FRAME = 500_000;
/** Of consecutive frames, for one start of ffmpeg. More would not fit Windows's command line. */
const MOST_RUNS = 500;

/** Where in `keyFrames` the last one at or before `frame` is. */
export function keyBefore({ keyFrames }: VideoIndex, frame: number): number {
  let [low, high] = [0, keyFrames.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (keyFrames[middle]! <= frame) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The frames for each start of ffmpeg: a long gap is quicker sought over than decoded. */
function legsOf(video: VideoIndex, frames: readonly number[]): number[][] {
  const legs: number[][] = [];
  let runs = 0;
  frames.forEach((frame, at) => {
    const last = frames[at - 1] ?? -Infinity;
    const skipped = (video.keyFrames[keyBefore(video, frame)]! - last) * video.width * video.height;
    if (frame > last + 1) runs++;
    if (skipped <= START_PIXELS && runs <= MOST_RUNS) return legs.at(-1)!.push(frame);
    legs.push([frame]);
    runs = 1;
  });
  return legs;
}

/** Whether ffmpeg's count `n` is one of `frames`. It is a search tree, since ffmpeg limits an expression's depth. */
function isAmong(frames: readonly number[]): string {
  const breaks = frames.flatMap((frame, at) => (at > 0 && frame > frames[at - 1]! + 1 ? at : []));
  const cut = breaks[breaks.length >> 1];
  if (cut === undefined) return `between(n,${frames[0]},${frames.at(-1)})`;
  return `if(lt(n,${frames[cut]}),${isAmong(frames.slice(0, cut))},${isAmong(frames.slice(cut))})`;
}

/**
 * Seeks to `early` key frames before the one that is needed, and converts only `frames`. It stops, with no error,
 * at any frame whose time shows that the seek or the count went wrong.
 */
async function* trySelecting(video: VideoIndex, frames: readonly number[], early: number, signal?: AbortSignal) {
  const { path, times, keyFrames, shift } = video;
  const key = keyBefore(video, frames[0]!);
  const [first, from] = [keyFrames[key]!, keyFrames[key - early] ?? 0];
  const [seek, offset] = from > 0 ? [times[from]! + shift, shift] : [undefined, 0];
  const wanted = frames.map((frame) => frame - first);
  const select = [
    ...(first > 0 ? [`select='gte(t,${(times[first]! + offset - SAME_TIME).toFixed(6)})'`] : []),
    `trim=end_frame=${wanted.at(-1)! + 1}`,
    `select='${isAmong(wanted)}'`,
  ].join();
  const part = { seek, select, oneThread: video.width * video.height <= SMALL_FRAME };
  let given = 0;
  try {
    for await (const { pixels, time } of decodeFile(findFfmpeg(path), path, signal, part)) {
      if (!(Math.abs(time - offset - times[frames[given]!]!) < SAME_TIME)) return;
      given++;
      yield pixels;
    }
  } catch (error) {
    // After a seek, a decoder may complain of the earlier frames that it lacks.
    const isDamaged = seek === undefined && given === frames.length && !video.proven;
    if (isDamaged || !(error instanceof UserError)) throw error;
  }
}

/** Decodes every frame from the first, as `detect` does. */
async function* playing({ path, times }: VideoIndex, frames: readonly number[], signal?: AbortSignal) {
  let given = 0;
  for await (const { pixels, index, time } of decodeFile(findFfmpeg(path), path, signal)) {
    if (!(Math.abs(time - times[index]!) < SAME_TIME)) break;
    if (index !== frames[given]) continue;
    yield pixels;
    if (++given === frames.length) return;
  }
  throw new UserError(`${path} is damaged or has changed: frame ${frames[given]} is not where its index says`);
}

/** `frames` ascend, and count from 0. */
export async function* readVideoFrames(
  video: VideoIndex,
  frames: readonly number[],
  signal?: AbortSignal,
): AsyncGenerator<Frame> {
  // Some containers, such as MPEG-TS, seek only roughly, and may land past the key frame.
  const ways = [0, 1].map((early) => (left: number[]) => trySelecting(video, left, early, signal));
  for (const leg of legsOf(video, frames)) {
    let given = 0;
    for (const way of [...ways, (left: number[]) => playing(video, left, signal)]) {
      if (given === leg.length) break;
      signal?.throwIfAborted();
      for await (const frame of way(leg.slice(given))) {
        given++;
        yield frame;
      }
    }
  }
}
