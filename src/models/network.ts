/** Runs a model's ONNX form in this thread. */
import { LRUCache } from "lru-cache";
import { openOnnxSession, type OnnxSession } from "../engines/onnx-runtime.js";
import { oneAtATime } from "../system/calls.js";
import type { Model, ModelFacts } from "../vision/model.js";
import { formatSize, type Size } from "../vision/size.js";
import { searchEnlarged } from "../vision/whole.js";

/** Each keeps the memory of its last pass: about 200 MB for a small network at 1080p. */
const MOST_SIZES = 3;

export interface Network {
  readonly bytes: Uint8Array;
  readonly facts: ModelFacts;
  /** The same network for a larger input, if it has one. */
  readonly enlarged?: (size: Size) => Uint8Array | undefined | Promise<Uint8Array | undefined>;
}

export interface OpenModel extends Model {
  close(): Promise<void>;
}

/** With every core, unless `threads` is given. */
export async function openNetwork({ bytes, facts, enlarged }: Network, threads?: number): Promise<OpenModel> {
  const open = (model: Uint8Array) => openOnnxSession(model, threads ? { intraOpNumThreads: threads } : {});
  const runnerOf =
    (session: OnnxSession): Model["run"] =>
    (image) =>
      session.run({ image });
  const session = await open(bytes);
  const tiled = { ...facts, run: runnerOf(session) };
  if (!enlarged) return { ...tiled, close: () => session.close() };

  const larger = new LRUCache<string, { session?: OnnxSession; run?: Model["run"] }>({
    max: MOST_SIZES,
    dispose: ({ session: old }) => void old?.close(),
  });
  async function runnerAt(size: Size) {
    const key = formatSize(size);
    if (!larger.has(key)) {
      const model = await enlarged!(size);
      const opened = model && (await open(model));
      larger.set(key, { session: opened, run: opened && runnerOf(opened) });
    }
    return larger.get(key)!.run;
  }
  // So that no session is closed while another frame is using it.
  const inTurn = oneAtATime();
  return {
    ...tiled,
    search: (stack) => inTurn(() => searchEnlarged(tiled, stack, runnerAt)),
    close: () => inTurn(() => (larger.clear(), session.close())),
  };
}
