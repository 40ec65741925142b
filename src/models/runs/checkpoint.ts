/** A run's weights at one step, as a safetensors file with PyTorch's names and layouts. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageOf, UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { isOfNetwork, sameShape, type Variable } from "../../graph/ir/index.js";
import { deployedWeights } from "../../graph/passes/average.js";
import { operatingPointSchema, type OperatingPoint } from "../../scoring/operating-point.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { decodeSafetensors, encodeSafetensors, type Safetensors } from "../weights/safetensors.js";
import { locateModel } from "./ready.js";
import { requireKnownFormat, RUN_FORMAT } from "./run.js";

/** "last" also holds the optimiser's state; "best" had the highest AP50 on the val split. */
export type CheckpointName = "last" | "best";

export interface Checkpoint {
  readonly step: number;
  /** On the run's clock, which `--time` is measured by. */
  readonly seconds: number;
  /** On the val split, if it was scored at this step. */
  readonly ap50?: number;
  readonly operating?: OperatingPoint;
  readonly state: HostTensors;
}

export function checkpointPath(folder: string, name: CheckpointName): string {
  return join(folder, `${name}.safetensors`);
}

/** Takes a run's folder, the path of one of its two checkpoints, or a ready detector's name. */
export function locateCheckpoint(path: string): { folder: string; name?: CheckpointName } {
  const name = (["last", "best"] as const).find((each) => basename(path) === `${each}.safetensors`);
  return { folder: name ? dirname(path) : locateModel(path), name };
}

const failurePath = (folder: string) => join(folder, "failure.txt");

/** Marks a run as diverged, until it is resumed and saved again. */
export const saveFailure = (folder: string, why: string) => writeAtomically(failurePath(folder), `${why}\n`);

export async function loadFailure(folder: string): Promise<string | undefined> {
  return existsSync(failurePath(folder)) ? (await readFile(failurePath(folder), "utf8")).trim() : undefined;
}

/** Of the names and values, in any order: a tool that rewrites the file may sort them. */
function checksumOf(tensors: HostTensors): string {
  const hash = createHash("sha256");
  for (const name of Object.keys(tensors).sort()) hash.update(name).update(tensors[name]!.data);
  return hash.digest("hex");
}

export async function saveCheckpoint(
  folder: string,
  name: CheckpointName,
  { state, step, seconds, ap50, operating }: Checkpoint,
): Promise<void> {
  // "format" is taken: other tools expect a framework's name there.
  const metadata = {
    suavc_format: `${RUN_FORMAT}`,
    sha256: checksumOf(state),
    step: `${step}`,
    seconds: `${seconds}`,
    ...(ap50 !== undefined && { ap50: `${ap50}` }),
    ...(operating && { operating: JSON.stringify(operating) }),
  };
  await writeAtomically(checkpointPath(folder, name), encodeSafetensors(state, metadata));
  if (name === "last") await rm(failurePath(folder), { force: true });
}

/** Format 1 has no checksum. */
async function readWhole(path: string): Promise<Safetensors> {
  const file = decodeSafetensors(await readFile(path), path);
  const { sha256 } = file.metadata;
  if (sha256 === undefined || sha256 === checksumOf(file.tensors)) return file;
  throw new UserError(`${path} is damaged: its values are not those that were saved`, "Copy it again.");
}

function operatingPointIn({ operating }: Safetensors["metadata"], path: string): OperatingPoint | undefined {
  try {
    return operating === undefined ? undefined : operatingPointSchema.parse(JSON.parse(operating));
  } catch {
    throw new UserError(`${path} is damaged: its thresholds cannot be read`, "Copy it again.");
  }
}

/** A damaged checkpoint's error offers the run's other one, where that is whole. */
async function readCheckpoint(folder: string, name: CheckpointName): Promise<Safetensors> {
  try {
    return await readWhole(checkpointPath(folder, name));
  } catch (error) {
    const otherPath = checkpointPath(folder, name === "last" ? "best" : "last");
    const other = await readWhole(otherPath).catch(() => undefined);
    if (!other) throw error;
    const hint = `${otherPath}, from step ${other.metadata.step}, is whole: give it in place of the run, or to --init`;
    throw new UserError(messageOf(error), hint);
  }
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
  const { tensors, metadata } = await readCheckpoint(folder, name);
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
  return {
    state,
    step: Number(metadata.step),
    seconds: Number(metadata.seconds),
    ap50,
    operating: operatingPointIn(metadata, path),
  };
}
