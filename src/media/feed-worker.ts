/** The thread behind `feed`. It decodes while its caller is busy. */
import { EventEmitter, once } from "node:events";
import { workerData } from "node:worker_threads";
import { serveThread } from "../system/calls.js";
import type { Source } from "./feed.js";
import type { Ffmpeg, TimedFrame } from "./ffmpeg.js";
import { decodeLive, type Outage } from "./live.js";
import { decodeFile } from "./video.js";

/** A file's frames that wait, decoded, for their turn. */
const READ_AHEAD = 3;

const { ffmpeg, source, grey } = workerData as { ffmpeg: Ffmpeg; source: Source; grey?: boolean };
/** Frames and outages; then an error, or nothing, for the end. */
const waiting: (TimedFrame | Outage | Error | undefined)[] = [];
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

const isLiveFrame = (item: (typeof waiting)[number]) => item && "pixels" in item && item.arrival !== undefined;

const { signal } = serveThread({ next }, (item) => ("pixels" in item ? [item.pixels.data] : []));
const items =
  typeof source === "string" ? decodeFile(ffmpeg, source, signal, { grey }) : decodeLive(ffmpeg, source, signal);
try {
  for await (const item of items) {
    // This drops the live frame that nobody asked for in time.
    const stale = isLiveFrame(item) ? waiting.findIndex(isLiveFrame) : -1;
    if (stale >= 0) waiting.splice(stale, 1);
    put(item);
    if (item.arrival === undefined && waiting.length > READ_AHEAD) await once(queue, "taken", { signal });
  }
  put(undefined);
} catch (error) {
  put(error as Error);
}
