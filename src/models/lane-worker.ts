/** The thread behind a lane. */
import { workerData } from "node:worker_threads";
import { serveThread } from "../system/calls.js";
import type { ScaledFrame } from "../vision/scaling.js";
import { searchStacks } from "../vision/search.js";
import { openNetwork, type Network, type OpenModel } from "./network.js";

export interface LaneSetup extends Omit<Network, "enlarged"> {
  /** Whether the caller answers `enlarged`. */
  readonly enlarges: boolean;
  readonly threads: number;
  /** One shared number each: the lanes' calls that are inside the runtime, and whether the process is ending. */
  readonly busy: Int32Array;
  readonly isEnding: Int32Array;
}

const { enlarges, threads, busy, isEnding, ...network } = workerData as LaneSetup;

async function guard<T>(call: () => Promise<T>): Promise<T> {
  Atomics.add(busy, 0, 1);
  try {
    if (Atomics.load(isEnding, 0)) throw new Error("the process is ending");
    return await call();
  } finally {
    Atomics.sub(busy, 0, 1);
    Atomics.notify(busy, 0);
  }
}

const search = async (stack: ScaledFrame) => (await searchStacks(await opening, [stack]))[0]!;
export type LaneCalls = { search: typeof search };

const { caller } = serveThread<LaneCalls, Required<Pick<Network, "enlarged">>>({ search });
const opening: Promise<OpenModel> = openNetwork(
  { ...network, enlarged: enlarges ? (size) => caller.enlarged(size) : undefined },
  { threads, guard },
);
// A failure is met by the first search.
opening.catch(() => {});
