/** Opens a run or an exported file for detection. Both are run by ONNX Runtime, from the same lowering. */
import { readFile, stat } from "node:fs/promises";
import { messageOf, UsageError, UserError } from "../base/errors.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { decodeImage } from "../media/images.js";
import { shownAddress } from "../system/address.js";
import { detectIn, type NamedDetection } from "../vision/detector.js";
import type { Model } from "../vision/model.js";
import type { Pixels } from "../vision/pixels.js";
import { deployRun, encodeModel, type RunOptions } from "./deploy.js";
import type { Provenance } from "./model-facts.js";
import { readOnnxModel, type OnnxModel } from "./onnx-model.js";

export type DetectorOptions = Omit<RunOptions, "batch">;

export interface Detector extends Model, Provenance {
  /** The boxes that pass the threshold, best first, in an image file or in decoded pixels of 8 or 16 bits. */
  detect(source: string | Pixels): Promise<NamedDetection[]>;
  close(): Promise<void>;
}

async function modelAt(path: string, options: DetectorOptions): Promise<OnnxModel> {
  const entry = await stat(path).catch(() => undefined);
  if (!entry)
    throw new UserError(`${shownAddress(path)} does not exist`, "give a run's folder, or a file from `suavc export`");
  if (entry.isDirectory() || path.endsWith(".safetensors")) {
    const run = await deployRun(path, options);
    return { ...run, bytes: encodeModel(run, run.deployment.selected) };
  }
  if (options.checkpoint ?? options.size)
    throw new UsageError(`${path} has its checkpoint and size built in`, "choose them with `suavc export`");
  return readOnnxModel(await readFile(path), path, options);
}

/** `path` is a run's folder, one of its checkpoints, or an exported model. */
export async function loadDetector(path: string, options: DetectorOptions = {}): Promise<Detector> {
  const { bytes, facts, provenance } = await modelAt(path, options);
  const session = await openOnnxSession(bytes).catch((error: unknown) => {
    throw new UserError(`ONNX Runtime cannot load ${path}: ${messageOf(error)}`);
  });
  const model: Model = { ...facts, run: (image) => session.run({ image }) };
  return {
    ...model,
    ...provenance,
    detect: async (source) => detectIn(model, typeof source === "string" ? await decodeImage(source) : source),
    close: () => session.close(),
  };
}
