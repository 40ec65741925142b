/** Feeds training from worker threads, because an engine's step blocks the thread that calls it. */
import { availableParallelism, totalmem } from "node:os";
import { UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { clamp } from "../../base/lists.js";
import { openThread } from "../../system/calls.js";
// This also loads sharp on the main thread, which keeps its native library in place when a worker ends.
import { drawerSetup, type BatchSource, type Drawer } from "./batches.js";
import { dispatcher } from "./dispatch.js";

const MOST_WORKERS = 8;
/** Batches asked for ahead, beyond one a worker. */
const SPARE_BATCHES = 2;
const MOST_CACHE_BYTES = 2 ** 31;

export interface Loader {
  /** The batch of `firstStep`, then of each later step. */
  next(): Promise<HostTensors>;
  /** Ends the threads, which otherwise keep the process alive. */
  close(): Promise<void>;
}

const WORKERS = clamp(Math.floor(availableParallelism() / 2), 1, MOST_WORKERS);
/** An eighth of the machine's memory, or of its container's. */
const CACHE_BYTES = Math.min(MOST_CACHE_BYTES, totalmem() / 8, (process.constrainedMemory() || Infinity) / 8);

/** Steps count from 0. */
export function openLoader(source: BatchSource, firstStep: number, workers = WORKERS): Loader {
  if (source.images.length === 0) throw new UserError("there are no images to train on");
  const setup = drawerSetup(source, CACHE_BYTES, workers);
  const threads = Array.from({ length: workers }, () => openThread<Drawer>("training/loading/loader-worker.js", setup));
  const drawers = threads.map(({ calls }) => calls);
  const batchAt = dispatcher(source, drawers);

  let step = firstStep;
  // A failure is a value here, so that it is thrown at its own step, and never for a batch that nobody takes.
  const request = () => batchAt(step++).catch((error: Error) => error);
  const ahead = Array.from({ length: workers + SPARE_BATCHES }, request);
  return {
    async next() {
      ahead.push(request());
      const result = await ahead.shift()!;
      if (result instanceof Error) throw result;
      return result;
    },
    async close() {
      ahead.length = 0;
      await Promise.all(threads.map((thread) => thread.close(new Error("the loader is closed"))));
    },
  };
}
