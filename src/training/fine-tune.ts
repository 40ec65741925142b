/** Trains a run further on other data, by its own spec. */
import { basename, resolve } from "node:path";
import { UsageError } from "../base/errors.js";
import { findClass, quoted } from "../data/classes.js";
import { readOptionsOf } from "../data/dataset.js";
import { LabelSet } from "../data/label-set.js";
import { compile } from "../language/files.js";
import { recordAt } from "../models/runs/record.js";
import { specPath } from "../models/runs/run.js";
import { openParent } from "./inherit.js";
import { train, type TrainOptions, type TrainResult } from "./train.js";

/** `run` is a run's folder or checkpoint. It keeps its classes, and gains any others that the data has. */
export async function fineTune(run: string, options: Omit<TrainOptions, "init"> = {}): Promise<TrainResult> {
  if (/\.onnx$/i.test(run))
    throw new UsageError("an exported file cannot be trained", "give the run that it came from");
  if (options.data === undefined) throw new UsageError("fine-tuning needs --data");
  const { folder, detector } = await openParent(run);
  const { set = [] } = options;
  const isListed = set.some((item) => /^\s*classes\s*=/.test(item));
  const classes = [...(isListed ? compile(specPath(folder), options) : detector).classes];
  // What was background to the run, such as birds, is no longer that once it is made a class.
  const inherited = Object.entries((await recordAt(run))?.map ?? {}).filter(
    ([name, role]) => role !== "background" || findClass(classes, name) < 0 || findClass(detector.classes, name) >= 0,
  );
  const map = { ...Object.fromEntries(inherited), ...options.map };
  for (const path of [options.data].flat()) {
    classes.push(...(await LabelSet.read(path, { ...readOptionsOf(options), map })).classesBeyond(classes));
  }
  return train(specPath(folder), {
    gentle: true,
    name: `${basename(resolve(folder))}-tuned`,
    ...options,
    init: run,
    map,
    set: isListed || classes.length === detector.classes.length ? set : [`classes=[${quoted(classes)}]`, ...set],
  });
}
