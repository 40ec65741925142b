/** Quantises on a data set's train split, and measures on its val split what that costs. */
import { existsSync } from "node:fs";
import { UserError } from "../base/errors.js";
import { readOptionsOf, targetsOf, type DataPaths, type ReadOptions, type Split } from "../data/dataset.js";
import type { TrainingRecord } from "../data/record.js";
import { openForTraining } from "../data/use/for-training.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import type { Program } from "../graph/ir/index.js";
import { planQuantization } from "../graph/precision/quantization-plan.js";
import { toInt8 } from "../graph/precision/quantize.js";
import type { ModelFacts } from "../models/model-facts.js";
import { readOptionsOfRun, type RunSettings } from "../models/runs/run.js";
import { evaluateModel } from "../scoring/evaluate.js";
import { calibrate, calibrationImages } from "./calibrate.js";

/** Points of AP50. */
const DEFAULT_MAX_LOSS = 1;

export interface Int8Options extends ReadOptions {
  /** The run's own by default. */
  readonly data?: DataPaths;
  /** The most points of AP50, out of 100, that may be lost. */
  readonly maxLoss?: number;
  readonly onScored?: (done: number, total: number) => void;
}

/** From 0 to 1. */
type Accuracy = Readonly<Record<"ap" | "ap50", number>>;

export interface Int8Report {
  /** The val split's label file, and its number of images. */
  readonly source: string;
  readonly images: number;
  readonly before: Accuracy;
  readonly after: Accuracy;
  readonly maxLoss: number;
}

export interface Int8Data {
  readonly train: Split;
  readonly val: Split;
}

export async function openInt8Data(
  settings: RunSettings,
  classes: readonly string[],
  record: TrainingRecord | undefined,
  { data, log, ...given }: Int8Options,
): Promise<Int8Data> {
  const paths = [data ?? settings.data].flat();
  const gone = data === undefined && paths.find((path) => !existsSync(path));
  if (gone) throw new UserError(`--int8 needs data, and the run's own is no longer at ${gone}`, "name it with --data");
  // Split as training splits it, so that it is not scored on what was trained or calibrated on.
  const reading = data === undefined ? readOptionsOfRun(settings, given) : readOptionsOf(given);
  const map = { ...record?.map, ...reading.map };
  const { train, val, notes } = await openForTraining(paths, { ...reading, map, classes, record, log });
  if (!train || !val) {
    const hint = [...notes, "`suavc data` shows its splits."].join(" ");
    throw new UserError(`--int8 needs a ${train ? "val" : "train"} split, and ${paths.join(" and ")} has none`, hint);
  }
  for (const { name, source, images } of [train, val]) {
    if (images.flatMap(targetsOf).length === 0)
      throw new UserError(`--int8 needs labelled targets, and the ${name} split of ${source} has none`);
  }
  for (const note of notes) log?.(note);
  if (train.synthetic) log?.(`note: ${train.source} is SYNTHETIC data; calibrate on real footage with --data`);
  return { train, val };
}

export async function quantizeOn(
  program: Program,
  train: Split,
  facts: ModelFacts,
  { symmetric, log }: Int8Options & { readonly symmetric: boolean },
): Promise<Program> {
  const plan = planQuantization(program);
  if (plan.results.size === 0)
    throw new UserError("--int8 keeps the first and last convolutions in float32, and this detector has no others");
  const images = calibrationImages(train.images);
  log?.(`calibrating on ${images.length} images of ${train.source}`);
  return toInt8(program, plan, await calibrate(program, [...plan.maps.keys()], images, facts), symmetric);
}

const points = (share: number) => (100 * share).toFixed(2);

export function describeLoss({ source, images, before, after }: Int8Report): string {
  const change = (key: keyof Accuracy) => `${points(before[key])} before, ${points(after[key])} after`;
  return `int8 on ${images} images of ${source}: AP50 ${change("ap50")}; AP ${change("ap")}`;
}

/** Both models select their boxes. Throws when the second loses too much. */
export async function measureLoss(
  [exact, quantized]: readonly [Uint8Array, Uint8Array],
  val: Split,
  facts: ModelFacts,
  { maxLoss = DEFAULT_MAX_LOSS, onScored, log }: Int8Options,
): Promise<Int8Report> {
  async function accuracyOf(model: Uint8Array, earlier: number): Promise<Accuracy> {
    const session = await openOnnxSession(model);
    const progress = (done: number, total: number) => onScored?.(earlier * total + done, 2 * total);
    const scoring = evaluateModel({ ...facts, run: (image) => session.run({ image }) }, val, progress);
    const { ap, ap50 } = await scoring.finally(() => session.close());
    // Null only without true boxes, which `openInt8Data` refuses.
    return { ap: ap!, ap50: ap50! };
  }
  const [before, after] = [await accuracyOf(exact, 0), await accuracyOf(quantized, 1)];
  const report = { source: val.source, images: val.images.length, before, after, maxLoss };
  const lost = before.ap50 - after.ap50;
  if (!(100 * lost <= maxLoss)) {
    throw new UserError(
      `${describeLoss(report)}. That loses ${points(lost)} points of AP50, more than ${maxLoss}, so nothing was written`,
      "export with --fp16 or in float32, or allow more with --max-loss",
    );
  }
  if (100 * before.ap50 <= maxLoss) log?.(`warning: the model finds too little in ${val.source} to show a loss`);
  return report;
}
