/** Opens a run or an exported file for detection. Both are run by ONNX Runtime, from the same lowering. */
import { readFile, stat } from "node:fs/promises";
import { messageOf, UsageError, UserError } from "../base/errors.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { decodeImage } from "../media/images.js";
import { shownAddress } from "../system/address.js";
import { frameDetector, type FrameDetector, type NamedDetection } from "../vision/detector.js";
import type { Model } from "../vision/model.js";
import type { Pixels } from "../vision/pixels.js";
import { deployRun, encodeModel, type RunOptions } from "./deploy.js";
import type { Provenance } from "./model-facts.js";
import { readOnnxModel, type OnnxModel } from "./onnx-model.js";
import { locateModel } from "./runs/ready.js";

export interface DetectorOptions extends Omit<RunOptions, "batch"> {
  /** Takes 16-bit frames though it trained on 8-bit ones, or the reverse. */
  readonly anyDepth?: boolean;
}

export interface Detector extends Model, Provenance, FrameDetector {
  /** The boxes that pass the threshold, best first, in an image file or in decoded pixels of 8 or 16 bits. */
  detect(source: string | Pixels): Promise<NamedDetection[]>;
  close(): Promise<void>;
}

async function modelAt(path: string, options: DetectorOptions): Promise<OnnxModel> {
  const entry = await stat(locateModel(path)).catch(() => undefined);
  if (!entry)
    throw new UserError(`${shownAddress(path)} does not exist`, "give a run's folder, or a file from `suavc export`");
  if (entry.isDirectory() || path.endsWith(".safetensors")) {
    const run = await deployRun(path, options, { inspects: true });
    return { ...run, bytes: encodeModel(run, run.deployment.selected) };
  }
  if (options.checkpoint ?? options.size ?? options.keep)
    throw new UsageError(
      `${path} has its checkpoint, size and count of boxes built in`,
      "choose them with `suavc export`",
    );
  return readOnnxModel(await readFile(path), path, options);
}

/** `path` is a run's folder, one of its checkpoints, an exported model, or a ready one such as `suavc/thermal`. */
export async function loadDetector(path: string, options: DetectorOptions = {}): Promise<Detector> {
  const { bytes, facts, provenance } = await modelAt(path, options);
  const session = await openOnnxSession(bytes).catch((error: unknown) => {
    throw new UserError(`ONNX Runtime cannot load ${path}: ${messageOf(error)}`);
  });
  const model: Model = {
    ...facts,
    ...(options.anyDepth && { depth: undefined }),
    run: (image) => session.run({ image }),
  };
  const detector = frameDetector(model);
  return {
    ...model,
    ...provenance,
    ...detector,
    detect: async (source) => detector.detect(typeof source === "string" ? await decodeImage(source) : source),
    close: () => session.close(),
  };
}
