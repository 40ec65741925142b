/** A run's weights at one step, as a safetensors file with PyTorch's names and layouts. */
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { isOfNetwork, sameShape, type Variable } from "../../graph/ir/index.js";
import { deployedWeights } from "../../graph/passes/average.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { decodeSafetensors, encodeSafetensors } from "../weights/safetensors.js";
import { requireKnownFormat, RUN_FORMAT } from "./run.js";

/** "last" also holds the optimiser's state; "best" had the highest AP50 on the val split. */
export type CheckpointName = "last" | "best";

export interface Checkpoint {
  readonly step: number;
  /** On the run's clock, which `--time` is measured by. */
  readonly seconds: number;
  /** On the val split, if it was scored at this step. */
  readonly ap50?: number;
  readonly state: HostTensors;
}

export function checkpointPath(folder: string, name: CheckpointName): string {
  return join(folder, `${name}.safetensors`);
}

/** Takes a run's folder, or the path of one of its two checkpoints. */
export function locateCheckpoint(path: string): { folder: string; name?: CheckpointName } {
  const name = (["last", "best"] as const).find((each) => basename(path) === `${each}.safetensors`);
  return { folder: name ? dirname(path) : path, name };
}

export function saveCheckpoint(
  folder: string,
  name: CheckpointName,
  { state, step, seconds, ap50 }: Checkpoint,
): Promise<void> {
  // "format" is taken: other tools expect a framework's name there.
  const metadata = {
    suavc_format: `${RUN_FORMAT}`,
    step: `${step}`,
    seconds: `${seconds}`,
    ...(ap50 !== undefined && { ap50: `${ap50}` }),
  };
  return writeAtomically(checkpointPath(folder, name), encodeSafetensors(state, metadata));
}

/**
 * The state holds just `variables`, each checked against the file. Only a caller that also asks for
 * training's own state gets the latest weights; any other gets those that are deployed.
 */
export async function loadCheckpoint(
  folder: string,
  name: CheckpointName,
  variables: readonly Variable[],
  misfitHint = "undo any change to the run's spec.suav",
): Promise<Checkpoint> {
  const path = checkpointPath(folder, name);
  if (!existsSync(path)) {
    const hint = name === "best" ? "it is written when the run is first scored; use --checkpoint last" : undefined;
    throw new UserError(`${path} does not exist`, hint);
  }
  const { tensors, metadata } = decodeSafetensors(await readFile(path), path);
  requireKnownFormat(metadata.suavc_format, path);

  const stored = variables.every(isOfNetwork) ? deployedWeights(tensors) : tensors;
  const state: HostTensors = {};
  for (const { name, shape } of variables) {
    const tensor = stored[name];
    if (!tensor || !sameShape(tensor.shape, shape)) {
      const found = tensor ? `has it as [${tensor.shape.join(",")}]` : "lacks it";
      throw new UserError(`the spec needs ${name} as [${shape.join(",")}], but ${path} ${found}`, misfitHint);
    }
    state[name] = tensor;
  }
  const ap50 = metadata.ap50 === undefined ? undefined : Number(metadata.ap50);
  return { state, step: Number(metadata.step), seconds: Number(metadata.seconds), ap50 };
}
