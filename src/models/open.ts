/** Opens a run or an exported file for detection. Both are run by ONNX Runtime, from the same lowering. */
import { readFile, stat } from "node:fs/promises";
import { messageOf, UsageError, UserError } from "../base/errors.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { decodeImage } from "../media/images.js";
import { shownAddress } from "../system/address.js";
import type { Box } from "../vision/box.js";
import { withChannels, type Frame } from "../vision/frame.js";
import type { Model } from "../vision/model.js";
import { passes, searchFrame } from "../vision/search.js";
import { deployRun, encodeModel, type RunOptions } from "./deploy.js";
import type { Provenance } from "./model-facts.js";
import { readOnnxModel, type OnnxModel } from "./onnx-model.js";

export type DetectorOptions = Omit<RunOptions, "batch">;

export interface NamedDetection {
  /** x1, y1, x2, y2 in the frame's pixels. */
  readonly box: Box;
  readonly score: number;
  readonly class: string;
}

export interface Detector extends Model, Provenance {
  /** The boxes that pass the threshold, best first, in an image file or in decoded pixels of 8 or 16 bits. */
  detect(source: string | Frame): Promise<NamedDetection[]>;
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

function checked(frame: Frame): Frame {
  const { width, height, channels, data } = frame;
  if (![Uint8Array, Uint8ClampedArray, Uint16Array].some((kind) => data instanceof kind))
    throw new UsageError("a frame's data must be a Uint8Array or a Uint16Array");
  const isSized = [width, height].every((side) => Number.isInteger(side) && side > 0);
  if (isSized && [1, 3].includes(channels) && data.length === width * height * channels) return frame;
  throw new UsageError("a frame must hold width × height × channels values, with 1 or 3 channels");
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
    async detect(source) {
      const frame = withChannels(
        typeof source === "string" ? await decodeImage(source) : checked(source),
        model.channels,
      );
      const found = (await searchFrame(model, frame)).filter((detection) => passes(detection, model.threshold));
      return found.map(({ box, score, label }) => ({ box, score, class: model.classes[label] ?? `${label}` }));
    },
    close: () => session.close(),
  };
}
