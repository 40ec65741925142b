/** A loader's thread: makes the batches that it is asked for. */
import { workerData } from "node:worker_threads";
import { serveThread } from "../../system/calls.js";
import { batchMaker, type BatchSource } from "./batches.js";
import type { Share } from "./frame-store.js";

const { source, cacheBytes, share } = workerData as { source: BatchSource; cacheBytes: number; share: Share };
const batch = batchMaker(source, cacheBytes, share);
const calls = { batch, lend: batch.lend };
export type LoaderCalls = typeof calls;

// Lent frames are copied, since this thread keeps them.
const { signal } = serveThread(calls, (result) =>
  Array.isArray(result) ? [] : Object.values(result).map(({ data }) => data),
);
signal.addEventListener("abort", batch.close);
