/** Feeds training from worker threads, because an engine's step blocks the thread that calls it. */
import { availableParallelism, totalmem } from "node:os";
import { UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { openThread } from "../../system/calls.js";
import type { BatchSource } from "./batches.js";
import type { LoaderCalls } from "./loader-worker.js";

// This also loads sharp on the main thread, which keeps its native library in place when a worker ends.
export { truthCapacity } from "./batches.js";
export { samplesPerEpoch } from "./epochs.js";

const MOST_WORKERS = 8;
/** Batches asked for ahead, beyond one a worker. */
const SPARE_BATCHES = 2;
const MOST_CACHE_BYTES = 2 ** 31;

export interface LoaderOptions extends BatchSource {
  /** Steps count from 0. */
  readonly firstStep: number;
  readonly workers?: number;
}

export interface Loader {
  /** The batch of `firstStep`, then of each later step. */
  next(): Promise<HostTensors>;
  /** Ends the threads, which otherwise keep the process alive. */
  close(): Promise<void>;
}

function defaultWorkers(): number {
  return Math.max(1, Math.min(MOST_WORKERS, Math.floor(availableParallelism() / 2)));
}

/** An eighth of the machine's memory, or of its container's. */
function cacheBudget(): number {
  return Math.min(MOST_CACHE_BYTES, totalmem() / 8, (process.constrainedMemory() || Infinity) / 8);
}

export function openLoader({ firstStep, workers = defaultWorkers(), ...source }: LoaderOptions): Loader {
  if (source.images.length === 0) throw new UserError("there are no images to train on");
  const cacheBytes = Math.floor(cacheBudget() / workers);
  const start = () => openThread<LoaderCalls>("training/loading/loader-worker.js", { source, cacheBytes });
  const threads = Array.from({ length: workers }, start);

  let step = firstStep;
  // A failure is a value here, so that it is thrown at its own step, and never for a batch that nobody takes.
  const request = () => threads[step % workers]!.calls.batch(step++).catch((error: Error) => error);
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
