/** Measures on a val split what a lower precision costs, and refuses too much. */
import { existsSync } from "node:fs";
import { UserError } from "../base/errors.js";
import { readOptionsOf, targetsOf, type DataPaths, type ReadOptions, type Split } from "../data/dataset.js";
import type { TrainingRecord } from "../data/record.js";
import { openForTraining } from "../data/use/for-training.js";
import { inLanes } from "../models/lanes.js";
import { openNetwork } from "../models/network.js";
import type { ModelFacts, Precision } from "../models/model-facts.js";
import { readOptionsOfRun, type RunSettings } from "../models/runs/run.js";
import { evaluateModel } from "../scoring/evaluate.js";

const DEFAULT_MAX_LOSS = 1;
/** As `maxLoss`, this waives the gate. */
const ANY_LOSS = 100;

export interface GateOptions extends ReadOptions {
  /** The run's own by default. */
  readonly data?: DataPaths;
  /** The most points of AP50 that may be lost; also the most new misses, and false alarms, for each 100 targets. */
  readonly maxLoss?: number;
  readonly onScored?: (done: number, total: number) => void;
}

/** The APs run from 0 to 1. The counts are at the model's own threshold. */
type Accuracy = Readonly<Record<"ap" | "ap50" | "misses" | "falseAlarms", number>>;

export interface LossReport {
  readonly precision: Precision;
  /** The val split's label file, and its numbers of images and targets. */
  readonly source: string;
  readonly images: number;
  readonly targets: number;
  readonly before: Accuracy;
  readonly after: Accuracy;
  readonly maxLoss: number;
}

export interface GateData {
  readonly train: Split;
  readonly val: Split;
}

/** The data cannot show a loss. */
export class UnmeasuredError extends UserError {}

export async function openGateData(
  flag: string,
  settings: RunSettings,
  classes: readonly string[],
  record: TrainingRecord | undefined,
  { data, log, ...given }: GateOptions,
): Promise<GateData> {
  const paths = [data ?? settings.data].flat();
  const gone = data === undefined && paths.find((path) => !existsSync(path));
  if (gone) throw new UserError(`${flag} needs data, and the run's own is no longer at ${gone}`, "name it with --data");
  // Split as training splits it, so that it is not scored on what was trained or calibrated on.
  const reading = data === undefined ? readOptionsOfRun(settings, given) : readOptionsOf(given);
  const map = { ...record?.map, ...reading.map };
  const { train, val, notes } = await openForTraining(paths, { ...reading, map, classes, record, log });
  if (!train || !val) {
    const hint = [...notes, "`suavc data` shows its splits."].join(" ");
    throw new UserError(`${flag} needs a ${train ? "val" : "train"} split, and ${paths.join(" and ")} has none`, hint);
  }
  for (const { name, source, images } of [train, val]) {
    if (images.flatMap(targetsOf).length === 0)
      throw new UserError(`${flag} needs labelled targets, and the ${name} split of ${source} has none`);
  }
  for (const note of notes) log?.(note);
  if (train.synthetic) log?.(`note: ${train.source} is SYNTHETIC data; give real footage with --data`);
  return { train, val };
}

const points = (share: number) => (100 * share).toFixed(2);

export function describeLoss({ precision, source, images, before, after }: LossReport): string {
  const change = (key: keyof Accuracy, show: (value: number) => string = String) =>
    `${show(before[key])} before, ${show(after[key])} after`;
  const counts = `misses ${change("misses")}; false alarms ${change("falseAlarms")}`;
  return `${precision} on ${images} images of ${source}: AP50 ${change("ap50", points)}; AP ${change("ap", points)}; ${counts}`;
}

/** What is lost beyond the limit, if anything. AP ignores the threshold, so it cannot see every score drift one way. */
export function excessOf({ before, after, targets, maxLoss }: LossReport): string | undefined {
  if (maxLoss >= ANY_LOSS) return undefined;
  const lost = before.ap50 - after.ap50;
  if (!(100 * lost <= maxLoss)) return `loses ${points(lost)} points of AP50, more than ${maxLoss}`;
  const allowed = Math.ceil((maxLoss * targets) / 100);
  const [misses, falseAlarms] = [after.misses - before.misses, after.falseAlarms - before.falseAlarms];
  if (misses > allowed) return `adds ${misses} misses, more than ${allowed}`;
  return falseAlarms > allowed ? `adds ${falseAlarms} false alarms, more than ${allowed}` : undefined;
}

/** Both models select their boxes. Throws when the second, in `precision`, loses too much. */
export async function measureLoss(
  [exact, coarse]: readonly [Uint8Array, Uint8Array],
  precision: Precision,
  val: Split,
  facts: ModelFacts,
  { maxLoss = DEFAULT_MAX_LOSS, onScored }: GateOptions,
): Promise<LossReport> {
  async function accuracyOf(model: Uint8Array, earlier: number): Promise<Accuracy> {
    const network = { bytes: model, facts };
    const opened = await openNetwork(network);
    const many = inLanes(opened, network, val.images.length);
    const progress = (done: number, total: number) => onScored?.(earlier * total + done, 2 * total);
    const scoring = evaluateModel(many, val, progress);
    const { ap, ap50, misses, falseAlarms } = await scoring.finally(() => Promise.all([many.close(), opened.close()]));
    // Null only without true boxes, which `openGateData` refuses.
    return { ap: ap!, ap50: ap50!, misses, falseAlarms };
  }
  const before = await accuracyOf(exact, 0);
  if (maxLoss < ANY_LOSS && 100 * before.ap50 <= maxLoss) {
    throw new UnmeasuredError(
      `the model finds too little in ${val.source}, AP50 ${points(before.ap50)}, to show what --${precision} loses`,
      `train it further, or give --data that it works on; --max-loss ${ANY_LOSS} accepts any loss`,
    );
  }
  const sizes = { images: val.images.length, targets: val.images.flatMap(targetsOf).length };
  const report = { precision, source: val.source, ...sizes, before, after: await accuracyOf(coarse, 1), maxLoss };
  const excess = excessOf(report);
  if (!excess) return report;
  throw new UserError(
    `${describeLoss(report)}. That ${excess}, so nothing was written`,
    `export ${precision === "int8" ? "with --fp16 or " : ""}in float32, or allow more with --max-loss`,
  );
}
