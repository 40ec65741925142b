import { existsSync } from "node:fs";
import { Command, Option } from "commander";
import { UsageError } from "../../src/base/errors.js";
import { readOptionsOf, type ReadOptions } from "../../src/data/dataset.js";
import type { ScoringOptions } from "../../src/data/use/for-scoring.js";
import type { DetectorOptions } from "../../src/models/open.js";
import { formatMetrics, formatVideoMetrics } from "../../src/scoring/format.js";
import { looksLikeAddress } from "../../src/system/address.js";
import {
  anyDepthOption,
  checkpointOption,
  dataOption,
  nmsIouOption,
  readingLabels,
  sizeOption,
  thresholdOption,
} from "../options.js";
import { log, logProvenance, printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

interface Flags extends DetectorOptions, ReadOptions, JsonFlag {
  data: string[];
  split?: string;
  predictions?: string;
}

/** For results that come with no spec. It bears on precision and recall, never on AP. */
const PREDICTIONS_THRESHOLD = 0.5;

async function open(flags: Flags, options: ScoringOptions) {
  const { announce } = await import("../../src/data/open.js");
  const { openForScoring } = await import("../../src/data/use/for-scoring.js");
  const split = await openForScoring(flags.data, flags.split, options.classes, {
    ...readOptionsOf(flags),
    ...options,
    log,
  });
  announce(split, log);
  return split;
}

async function scorePredictions(file: string, flags: Flags) {
  const { readPredictions, scoreFootage } = await import("../../src/scoring/index.js");
  const split = await open(flags, { keepsDuplicates: true });
  const detections = await readPredictions(file, split);
  return { split, ...(await scoreFootage(split, detections, flags.threshold ?? PREDICTIONS_THRESHOLD)) };
}

async function scoreModel(path: string | undefined, flags: Flags) {
  if (path === undefined) throw new UsageError("name a run or an exported model, or pass --predictions");
  const { loadDetector } = await import("../../src/models/open.js");
  const { recordAt } = await import("../../src/models/runs/record.js");
  const { evaluateFootage } = await import("../../src/scoring/index.js");
  const detector = await loadDetector(path, flags);
  logProvenance(path, detector);
  const record = detector.record ?? (await recordAt(path, flags.data, readOptionsOf(flags)));
  const split = await open(flags, { classes: detector.classes, record, isModel: true });
  const bar = new ProgressBar();
  const { checkpoint, step, synthetic } = detector;
  const scores = await evaluateFootage(detector, split, bar.scoring).finally(() => bar.clear());
  return { split, ...scores, checkpoint, step, synthetic };
}

const predictionsOption = new Option("--predictions <file>", "score any detector's COCO results instead");

export const evaluate = readingLabels(new Command("eval"))
  .description("score a detector on labelled images or video")
  .argument("[model]", "a run's folder, or an exported .onnx file")
  .addOption(dataOption("a labelled data set, a label file or a labelled video").makeOptionMandatory())
  .option("--split <name>", "which part of it, or `all`; val by default, or all of a set that names no val")
  .addOption(predictionsOption.conflicts(["checkpoint", "nmsIou", "size"]))
  .addOption(thresholdOption())
  .addOption(nmsIouOption())
  .addOption(checkpointOption())
  .addOption(anyDepthOption())
  .addOption(sizeOption("a run's input size, in place of the spec's"))
  .action(async (path: string | undefined, flags: Flags) => {
    if (flags.data.some((data) => looksLikeAddress(data) && !existsSync(data)))
      throw new UsageError("--data takes labelled files, and not a stream");
    const { predictions } = flags;
    if (predictions !== undefined && path !== undefined)
      throw new UsageError("give either a model or --predictions, not both");
    const scoring = predictions === undefined ? scoreModel(path, flags) : scorePredictions(predictions, flags);
    const { split, metrics, watch, ...provenance } = await scoring;
    const { describeScope, scopeOf } = await import("../../src/data/scope.js");
    const figures = formatMetrics(metrics) + (watch ? `\n\n${formatVideoMetrics(watch)}` : "");
    const text = [figures, "", `Scored on ${split.source}.`, ...describeScope(split)].join("\n");
    printResult(flags, { ...metrics, ...watch, ...provenance, split: split.name, ...scopeOf(split) }, text);
  });
