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
}

const { enlarges, threads, ...network } = workerData as LaneSetup;

const search = async (stack: ScaledFrame) => (await searchStacks(await opening, [stack]))[0]!;
export type LaneCalls = { search: typeof search };

const { caller } = serveThread<LaneCalls, Required<Pick<Network, "enlarged">>>({ search });
const opening: Promise<OpenModel> = openNetwork(
  { ...network, enlarged: enlarges ? (size) => caller.enlarged(size) : undefined },
  threads,
);
