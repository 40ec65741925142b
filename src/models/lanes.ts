/**
 * Searches several frames at once, each in a thread of its own. A small network's threads wait for each other at every
 * layer, and for whichever of them the decoder has displaced.
 */
import { availableParallelism } from "node:os";
import { openThread } from "../system/calls.js";
import type { Model } from "../vision/model.js";
import type { LaneCalls, LaneSetup } from "./lane-worker.js";
import type { Network, OpenModel } from "./network.js";

const MOST_LANES = 4;
/** Each lane holds the weights, and a larger network keeps every core busy by itself. */
const MOST_BYTES = 16 << 20;
/** Fewer would not make up for starting the threads. */
const LEAST_FRAMES = 64;
/** In milliseconds, for the lanes to leave the runtime. */
const PATIENCE = 10_000;

/** `model` for so many frames in a row. Closing the result leaves `model` open. */
export function inLanes(model: Model, network: Network, frames: number): OpenModel {
  const { bytes, enlarged } = network;
  const count = Math.min(availableParallelism(), MOST_LANES);
  const pays = count > 1 && frames >= LEAST_FRAMES && bytes.length <= MOST_BYTES && model.batch === 1;
  if (!pays || network.device === "gpu") return { ...model, close: async () => {} };

  const { threshold, thresholds, nmsIou } = model;
  const facts = { ...network.facts, threshold, thresholds, nmsIou, depth: undefined };
  const shared = () => new Int32Array(new SharedArrayBuffer(4));
  const [busy, isEnding, threads] = [shared(), shared(), Math.floor(availableParallelism() / count)];
  const setup: LaneSetup = { bytes, facts, enlarges: !!enlarged, threads, busy, isEnding };
  const lanes = Array.from({ length: count }, () => ({
    ...openThread<LaneCalls>("models/lane-worker.js", setup, { enlarged }),
    waiting: 0,
  }));
  // A thread that is ended inside ONNX Runtime aborts the process.
  const letFinish = () => {
    Atomics.store(isEnding, 0, 1);
    for (let left; (left = Atomics.load(busy, 0)) > 0;)
      if (Atomics.wait(busy, 0, left, PATIENCE) === "timed-out") return;
  };
  process.on("exit", letFinish);
  return {
    ...model,
    // One more for each lane, which then never waits for this thread.
    overlap: 2 * count,
    search(_, stack) {
      const lane = lanes.reduce((best, each) => (each.waiting < best.waiting ? each : best));
      lane.waiting++;
      return lane.calls.search(stack).finally(() => lane.waiting--);
    },
    async close() {
      await Promise.all(lanes.map((lane) => lane.close()));
      process.off("exit", letFinish);
    },
  };
}
