/** Opens a run or an exported file for detection. Both are run by ONNX Runtime, from the same lowering. */
import { readFile, stat } from "node:fs/promises";
import { messageOf, UsageError, UserError } from "../base/errors.js";
import type { Device } from "../engines/protocol.js";
import { decodeImage } from "../media/images.js";
import { shownAddress } from "../system/address.js";
import { frameDetector, type FrameDetector, type NamedDetection } from "../vision/detector.js";
import type { Model } from "../vision/model.js";
import type { Pixels } from "../vision/pixels.js";
import type { RunOptions } from "./deploy.js";
import { inLanes } from "./lanes.js";
import type { Provenance } from "./model-facts.js";
import { openNetwork, type Network, type OpenModel } from "./network.js";
import { readOnnxModel } from "./onnx-model.js";
import { locateModel } from "./runs/ready.js";

export interface DetectorOptions extends Omit<RunOptions, "batch"> {
  /** Takes 16-bit frames though it trained on 8-bit ones, or the reverse. */
  readonly anyDepth?: boolean;
  /** The CPU by default. A GPU that cannot be used is an error. */
  readonly device?: Device;
}

export interface Detector extends OpenModel, Provenance, FrameDetector {
  /** The boxes that pass the threshold, best first, in an image file or in decoded pixels of 8 or 16 bits. */
  detect(source: string | Pixels): Promise<NamedDetection[]>;
  /** The same model for so many frames in a row, which it may then search at once. Close it afterwards. */
  forMany(frames: number): OpenModel;
}

async function modelAt(path: string, options: DetectorOptions): Promise<Network & { provenance: Provenance }> {
  const entry = await stat(locateModel(path)).catch(() => undefined);
  if (!entry)
    throw new UserError(`${shownAddress(path)} does not exist`, "give a run's folder, or a file from `suavc export`");
  // An exported file needs none of the compiler, which is slow to load.
  if (entry.isDirectory() || path.endsWith(".safetensors"))
    return (await import("./deploy.js")).networkOfRun(path, options);
  if (options.checkpoint ?? options.size ?? options.keep)
    throw new UsageError(
      `${path} has its checkpoint, size and count of boxes built in`,
      "choose them with `suavc export`",
    );
  return readOnnxModel(await readFile(path), path, options);
}

/** `path` is a run's folder, one of its checkpoints, an exported model, or a ready one such as `suavc/thermal`. */
export async function loadDetector(path: string, options: DetectorOptions = {}): Promise<Detector> {
  const { bytes, facts, enlarged, provenance } = await modelAt(path, options);
  const { device } = options;
  const network = { bytes, enlarged, device, facts: options.anyDepth ? { ...facts, depth: undefined } : facts };
  const model = await openNetwork(network).catch((error: unknown) => {
    if (error instanceof UserError) throw error;
    const hint =
      device === "gpu" ? "install the GPU's driver (on Linux, with Vulkan), or pass --device cpu" : undefined;
    throw new UserError(`ONNX Runtime cannot load ${path}: ${messageOf(error)}`, hint);
  });
  const detector = frameDetector(model);
  return {
    ...model,
    ...provenance,
    ...detector,
    detect: async (source) => detector.detect(typeof source === "string" ? await decodeImage(source) : source),
    // On a copy with other settings, it follows those. One with a `run` of its own cannot go to other threads.
    forMany(this: Model, frames) {
      return inLanes(this, network, this.run === model.run ? frames : 0);
    },
  };
}
