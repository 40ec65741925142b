/** Opens a data set by its path: a folder of splits, or one label file. */
import { existsSync } from "node:fs";
import { UserError } from "../errors.js";
import { mapClasses } from "./classes.js";
import { describeCocoLayouts, findCocoLabels, splitNameOf } from "./coco-layout.js";
import { readCoco } from "./coco.js";
import type { Split } from "./dataset.js";
import { isFile } from "./files.js";

async function readSplit(dataPath: string, split: string): Promise<Split> {
  if (await isFile(dataPath)) return readCoco(dataPath, splitNameOf(dataPath));
  if (!existsSync(dataPath)) throw new UserError(`there is no data set at ${dataPath}: no such file or folder`);
  const labelFile = await findCocoLabels(dataPath, split);
  if (labelFile) return readCoco(labelFile, split);
  throw new UserError(
    `${dataPath} has no "${split}" split`,
    `Give a folder that holds ${describeCocoLayouts(split)}, or the path of a COCO label file.`,
  );
}

/** With `classes`, labels index that list. A label file given by its path is opened whatever `split` says. */
export async function openSplit(dataPath: string, split: string, classes?: readonly string[]): Promise<Split> {
  const read = await readSplit(dataPath, split);
  return classes ? mapClasses(read, classes) : read;
}

/** A lone label file counts as `train` only, so that a run never validates on what it trains on. */
export async function hasSplit(dataPath: string, split: string): Promise<boolean> {
  if (await isFile(dataPath)) return split === "train";
  return (await findCocoLabels(dataPath, split)) !== undefined;
}
