/**
 * Decodes in a thread of its own. A model blocks its thread while it runs, and a pipe holds less than a frame: ffmpeg
 * would stand still meanwhile, and a live source would pile up behind it.
 */
import { openThread } from "../system/calls.js";
import type { FeedCalls } from "./feed-worker.js";
import { findFfmpeg, type TimedFrame } from "./ffmpeg.js";
import type { LiveSource } from "./live-source.js";
import type { Outage } from "./live.js";

/** A video file's path, or a camera or stream. */
export type Source = string | LiveSource;

export interface FeedOptions {
  /** Ends the frames early, with no error. */
  readonly signal?: AbortSignal;
  /** Colour is not needed, so a file's may be dropped as it is decoded. */
  readonly grey?: boolean;
}

export const nameOf = (source: Source) => (typeof source === "string" ? source : source.name);

/** Every frame of a file; of a live source, the newest at each turn, and every outage. */
export function feed(file: string, options?: FeedOptions): AsyncGenerator<TimedFrame>;
export function feed(source: Source, options?: FeedOptions): AsyncGenerator<TimedFrame | Outage>;
export async function* feed(source: Source, { signal, grey }: FeedOptions = {}) {
  const thread = openThread<FeedCalls>("media/feed-worker.js", { ffmpeg: findFfmpeg(nameOf(source)), source, grey });
  const stop = () => void thread.close();
  signal?.addEventListener("abort", stop);
  try {
    while (!signal?.aborted) {
      const item = await thread.calls.next();
      if (!item) return;
      yield item;
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    signal?.removeEventListener("abort", stop);
    await thread.close();
  }
}
