import { existsSync, statSync } from "node:fs";
import { Command, Option } from "commander";
import { UsageError } from "../../src/base/errors.js";
import type { ReadOptions } from "../../src/data/dataset.js";
import type { ScoredSplit } from "../../src/data/open.js";
import type { DetectorOptions } from "../../src/models/open.js";
import { formatMetrics, formatVideoMetrics } from "../../src/scoring/format.js";
import { looksLikeAddress } from "../../src/system/address.js";
import { checkpointOption, nmsIouOption, sizeOption, thresholdOption, unlabelledOption } from "../options.js";
import { log, logProvenance, printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

interface Flags extends DetectorOptions, Pick<ReadOptions, "unlabelled">, JsonFlag {
  data: string;
  split?: string;
  predictions?: string;
}

/** For results that come with no spec. It bears on precision and recall, never on AP. */
const PREDICTIONS_THRESHOLD = 0.5;

/** Videos that name no splits are scored whole, unless the run trained on them and held a part out. */
async function openUnseen(flags: Flags, model?: string, classes?: readonly string[]): Promise<ScoredSplit> {
  const { announce, openForScoring } = await import("../../src/data/open.js");
  const { trainedOn } = await import("../../src/models/runs/pins.js");
  const split = await openForScoring(flags.data, flags.split, classes, { unlabelled: flags.unlabelled, log });
  const seen = model === undefined ? 0 : await trainedOn(model, split);
  const isChoice = split.isUnsplit && statSync(flags.data).isDirectory();
  if (seen && isChoice) return openUnseen({ ...flags, split: "val" }, model, classes);
  announce(split, log);
  if (seen) log(`warning: the run trained on ${seen} of these ${split.images.length} images, which flatters its score`);
  if (seen === undefined && isChoice)
    log(`note: all of ${flags.data} is scored; if the model trained on it, --split val scores the part held out`);
  return split;
}

async function scorePredictions(file: string, flags: Flags) {
  const { readPredictions, scoreFootage } = await import("../../src/scoring/index.js");
  const split = await openUnseen(flags);
  return scoreFootage(split, await readPredictions(file, split), flags.threshold ?? PREDICTIONS_THRESHOLD);
}

async function scoreModel(path: string | undefined, flags: Flags) {
  if (path === undefined) throw new UsageError("name a run or an exported model, or pass --predictions");
  const { loadDetector } = await import("../../src/models/open.js");
  const { evaluateFootage } = await import("../../src/scoring/index.js");
  const detector = await loadDetector(path, flags);
  logProvenance(path, detector);
  const split = await openUnseen(flags, path, detector.classes);
  const bar = new ProgressBar();
  const { checkpoint, step, synthetic } = detector;
  const scores = await evaluateFootage(detector, split, bar.scoring).finally(() => bar.clear());
  return { ...scores, checkpoint, step, synthetic };
}

const predictionsOption = new Option("--predictions <file>", "score any detector's COCO results instead");

export const evaluate = new Command("eval")
  .description("score a detector on labelled images or video")
  .argument("[model]", "a run's folder, or an exported .onnx file")
  .requiredOption("--data <path>", "a labelled data set, a label file or a labelled video")
  .option("--split <name>", "which part of it; val by default, or all of some videos that name no splits")
  .addOption(predictionsOption.conflicts(["checkpoint", "nmsIou", "size"]))
  .addOption(unlabelledOption())
  .addOption(thresholdOption())
  .addOption(nmsIouOption())
  .addOption(checkpointOption())
  .addOption(sizeOption("a run's input size, in place of the spec's"))
  .action(async (path: string | undefined, flags: Flags) => {
    if (looksLikeAddress(flags.data) && !existsSync(flags.data))
      throw new UsageError("--data takes labelled files, and not a stream");
    const { predictions } = flags;
    if (predictions !== undefined && path !== undefined)
      throw new UsageError("give either a model or --predictions, not both");
    const scoring = predictions === undefined ? scoreModel(path, flags) : scorePredictions(predictions, flags);
    const { metrics, watch, ...provenance } = await scoring;
    const text = formatMetrics(metrics) + (watch ? `\n\n${formatVideoMetrics(watch)}` : "");
    printResult(flags, { ...metrics, ...watch, ...provenance }, text);
  });
