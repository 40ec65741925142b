/** A sweep's data set, which every variant trains and is scored on. */
import type { Split } from "../data/dataset.js";
import { hasSplit, openSplit } from "../data/open.js";
import { UserError } from "../errors.js";
import { digestOf, type Inputs } from "./inputs.js";

export interface SweepData {
  readonly train: Split;
  readonly val: Split;
  /** Of the labels and pixels of both. */
  readonly digest: string;
}

export async function openSweepData(path: string, inputs: Inputs): Promise<SweepData> {
  const train = await openSplit(path, "train");
  const val = (await hasSplit(path, "val")) ? await openSplit(path, "val") : undefined;
  if (!val || val.source === train.source)
    throw new UserError(`${path} has no val split`, "a sweep compares its runs on one; give a folder that has it");

  const parts = [];
  for (const split of [train, val]) {
    if (!split.images.some(({ boxes }) => boxes.some(({ crowd }) => !crowd)))
      throw new UserError(`${split.source} has no boxes`);
    const labels = split.images.map(({ id, width, height, boxes }) => [id, width, height, boxes]);
    parts.push(split.classes, labels, await inputs.imagesDigest(split));
  }
  return { train, val, digest: digestOf(parts) };
}
