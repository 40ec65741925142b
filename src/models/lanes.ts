/**
 * Searches several frames at once, each in a thread of its own. A small network's threads wait for each other at every
 * layer, and for whichever of them the decoder has displaced.
 */
import { availableParallelism } from "node:os";
import { openThread } from "../system/calls.js";
import type { LaneCalls, LaneSetup } from "./lane-worker.js";
import type { Network, OpenModel } from "./network.js";

const MOST_LANES = 4;
/** Each lane holds the weights, and a larger network keeps every core busy by itself. */
const MOST_BYTES = 16 << 20;
/** Fewer would not make up for starting the threads. */
const LEAST_FRAMES = 64;

/** `model` for so many frames in a row. Closing the result leaves `model` open. */
export function inLanes(model: OpenModel, network: Network, frames: number): OpenModel {
  const { bytes, facts, enlarged } = network;
  const count = Math.min(availableParallelism(), MOST_LANES);
  if (count < 2 || frames < LEAST_FRAMES || bytes.length > MOST_BYTES || facts.batch > 1)
    return { ...model, close: async () => {} };

  const setup: LaneSetup = { bytes, facts, enlarges: !!enlarged, threads: Math.floor(availableParallelism() / count) };
  const lanes = Array.from({ length: count }, () => ({
    ...openThread<LaneCalls>("models/lane-worker.js", setup, { enlarged }),
    waiting: 0,
  }));
  return {
    ...model,
    // One more for each lane, which then never waits for this thread.
    overlap: 2 * count,
    search(stack) {
      const lane = lanes.reduce((best, each) => (each.waiting < best.waiting ? each : best));
      lane.waiting++;
      return lane.calls.search(stack).finally(() => lane.waiting--);
    },
    close: async () => void (await Promise.all(lanes.map((lane) => lane.close()))),
  };
}
