/**
 * Decodes in a thread of its own. A model blocks its thread while it runs, and a pipe holds less than a frame: ffmpeg
 * would stand still meanwhile, and a live source would pile up behind it.
 */
import { on } from "node:events";
import { Worker } from "node:worker_threads";
import { UserError } from "../base/errors.js";
import { packagePath } from "../system/paths.js";
import { findFfmpeg, type Ffmpeg, type TimedFrame } from "./ffmpeg.js";
import type { LiveSource } from "./live.js";

/** A video file's path, or a camera or stream. */
export type Source = string | LiveSource;

export interface FeedJob {
  readonly ffmpeg: Ffmpeg;
  readonly source: Source;
}
export type FeedRequest = "next" | "stop";
export type FeedReply =
  | { readonly frame: TimedFrame }
  | { readonly note: string }
  | { readonly fault: { readonly message: string; readonly hint?: string } };

export interface FeedOptions {
  /** Ends the frames early, with no error. */
  readonly signal?: AbortSignal;
  readonly log?: (line: string) => void;
}

/** A file's frames that wait, decoded, for their turn. A live frame is asked for only when it can be searched. */
const READ_AHEAD = 3;

export const nameOf = (source: Source) => (typeof source === "string" ? source : source.name);

/** Every frame of a file; of a live source, the newest at each turn. */
export async function* feed(source: Source, { signal, log }: FeedOptions = {}): AsyncGenerator<TimedFrame> {
  const job: FeedJob = { ffmpeg: findFfmpeg(nameOf(source)), source };
  const worker = new Worker(packagePath("dist/src/media/feed-worker.js"), { workerData: job, execArgv: [] });
  const ask = (request: FeedRequest) => worker.postMessage(request);
  const stop = () => ask("stop");
  const exited = new Promise((done) => worker.once("exit", done));
  signal?.addEventListener("abort", stop);
  try {
    for (let ahead = typeof source === "string" ? READ_AHEAD : 0; ahead >= 0; ahead--) ask("next");
    for await (const [reply] of on(worker, "message") as AsyncIterable<[FeedReply | undefined]>) {
      if (!reply || signal?.aborted) return;
      if ("fault" in reply) throw new UserError(reply.fault.message, reply.fault.hint);
      if ("note" in reply) log?.(reply.note);
      else {
        yield reply.frame;
        ask("next");
      }
    }
  } finally {
    signal?.removeEventListener("abort", stop);
    stop();
    await exited;
  }
}
