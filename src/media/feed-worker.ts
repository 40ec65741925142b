/** The thread behind `feed`. It decodes while its caller is busy. */
import { EventEmitter, once } from "node:events";
import { workerData } from "node:worker_threads";
import { serveThread } from "../system/calls.js";
import type { Source } from "./feed.js";
import type { Ffmpeg, TimedFrame } from "./ffmpeg.js";
import { decodeLive } from "./live.js";
import { decodeFile } from "./video.js";

/** A file's frames that wait, decoded, for their turn. */
const READ_AHEAD = 3;

const { ffmpeg, source } = workerData as { ffmpeg: Ffmpeg; source: Source };
/** Frames and notes; then an error, or nothing, for the end. */
const waiting: (TimedFrame | string | Error | undefined)[] = [];
const queue = new EventEmitter();

function put(item: (typeof waiting)[number]): void {
  waiting.push(item);
  queue.emit("put");
}

async function next() {
  if (waiting.length === 0) await once(queue, "put");
  const item = waiting.shift();
  queue.emit("taken");
  if (item instanceof Error) throw item;
  return item;
}
export type FeedCalls = { next: typeof next };

const signal = serveThread({ next }, (item) => (typeof item === "string" ? [] : [item.pixels.data]));
const frames =
  typeof source === "string" ? decodeFile(ffmpeg, source, signal) : decodeLive(ffmpeg, source, signal, put);
try {
  for await (const frame of frames) {
    // This drops the live frame that nobody asked for in time.
    if (frame.arrival !== undefined && typeof waiting.at(-1) === "object") waiting.pop();
    put(frame);
    if (frame.arrival === undefined && waiting.length > READ_AHEAD) await once(queue, "taken", { signal });
  }
  put(undefined);
} catch (error) {
  put(error as Error);
}
