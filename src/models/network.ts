/** Runs a model's ONNX form in this thread. */
import { LRUCache } from "lru-cache";
import { openOnnxSession, type OnnxSession } from "../engines/onnx-runtime.js";
import type { Device } from "../engines/protocol.js";
import { openOnDevice } from "../engines/providers.js";
import { oneAtATime } from "../system/calls.js";
import type { Model, ModelFacts } from "../vision/model.js";
import { formatSize, type Size } from "../vision/size.js";
import { searchEnlarged } from "../vision/whole.js";

/** Of the larger inputs that stay open. Each keeps the memory of its last pass: 200 MB for a small network at 1080p. */
const MOST = { max: 8, maxSize: 3 * 2048 * 1152 };

export interface Network {
  readonly bytes: Uint8Array;
  readonly facts: ModelFacts;
  /** The CPU by default. */
  readonly device?: Device;
  /** The same network for a larger input, if it has one. */
  readonly enlarged?: (size: Size) => Uint8Array | undefined | Promise<Uint8Array | undefined>;
}

export interface OpenModel extends Model {
  close(): Promise<void>;
}

export interface Running {
  /** Every core by default. */
  readonly threads?: number;
  /** Wraps each call into the runtime. */
  readonly guard?: <T>(call: () => Promise<T>) => Promise<T>;
}

export async function openNetwork(
  network: Network,
  { threads, guard = (call) => call() }: Running = {},
): Promise<OpenModel> {
  const { bytes, facts, enlarged, device = "cpu" } = network;
  async function open(model: Uint8Array): Promise<Pick<Model, "run"> & Pick<OnnxSession, "close">> {
    const options = threads ? { intraOpNumThreads: threads } : {};
    const session = await openOnDevice(device, (provider) =>
      guard(() => openOnnxSession(model, { ...options, executionProviders: [provider] })),
    );
    return { run: (image) => guard(() => session.run({ image })), close: () => guard(() => session.close()) };
  }
  const usual = await open(bytes);
  if (!enlarged) return { ...facts, ...usual };

  const larger = new LRUCache<string, Partial<typeof usual>>({ ...MOST, dispose: (old) => void old.close?.() });
  async function runnerAt(size: Size) {
    const known = larger.get(formatSize(size));
    if (known) return known.run;
    const model = await enlarged!(size);
    const opened = model ? await open(model) : undefined;
    larger.set(formatSize(size), opened ?? {}, { size: Math.min(MOST.maxSize, size.width * size.height) });
    return opened?.run;
  }
  // So that no session is closed while another frame is using it.
  const inTurn = oneAtATime();
  return {
    ...facts,
    run: usual.run,
    search: (tiled, stack) => inTurn(() => searchEnlarged(tiled, stack, runnerAt)),
    close: () => inTurn(() => (larger.clear(), usual.close())),
  };
}
