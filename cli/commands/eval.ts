import { existsSync, statSync } from "node:fs";
import { Command, Option } from "commander";
import { UsageError } from "../../src/base/errors.js";
import type { ReadOptions, Split } from "../../src/data/dataset.js";
import type { ScoredSplit } from "../../src/data/open.js";
import type { Provenance } from "../../src/models/model-facts.js";
import type { DetectorOptions } from "../../src/models/open.js";
import type { FootageScores } from "../../src/scoring/videos.js";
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

async function open({ data, split: name, unlabelled }: Flags, classes?: readonly string[]) {
  const { openForScoring } = await import("../../src/data/open.js");
  return openForScoring(data, name, classes, { unlabelled, log });
}

function announce(split: Split): void {
  split.notes.forEach(log);
  if (split.synthetic) log(`note: ${split.source} is SYNTHETIC data`);
}

/** Nothing for an exported file, which does not record its training images. */
async function countTrainedOn(path: string, split: Split): Promise<number | undefined> {
  const { locateCheckpoint } = await import("../../src/models/runs/checkpoint.js");
  const { loadPins, trainedOn } = await import("../../src/models/runs/pins.js");
  const { folder } = locateCheckpoint(path);
  return statSync(folder).isDirectory() ? trainedOn(await loadPins(folder), split) : undefined;
}

/** Videos that name no splits are scored whole, unless the run trained on them and held a part out. */
async function openUnseen(path: string, flags: Flags, classes: readonly string[]): Promise<ScoredSplit> {
  const split = await open(flags, classes);
  const seen = await countTrainedOn(path, split);
  const isChoice = split.isUnsplit && statSync(flags.data).isDirectory();
  if (seen && isChoice) return openUnseen(path, { ...flags, split: "val" }, classes);
  announce(split);
  if (seen) log(`warning: the run trained on ${seen} of these ${split.images.length} images, which flatters its score`);
  if (seen === undefined && isChoice)
    log(`note: all of ${flags.data} is scored; if the model trained on it, --split val scores the part held out`);
  return split;
}

async function print(flags: Flags, { metrics, watch }: FootageScores, provenance?: Provenance): Promise<void> {
  const { formatMetrics, formatVideoMetrics } = await import("../../src/scoring/format.js");
  const text = formatMetrics(metrics) + (watch ? `\n\n${formatVideoMetrics(watch)}` : "");
  printResult(flags, { ...metrics, ...watch, ...provenance }, text);
}

export const evaluate = new Command("eval")
  .description("score a detector on labelled images or video")
  .argument("[model]", "a run's folder, or an exported .onnx file")
  .requiredOption("--data <path>", "a labelled data set, a label file or a labelled video")
  .option("--split <name>", "which part of it; val by default, or all of some videos that name no splits")
  .addOption(
    new Option("--predictions <file>", "score any detector's COCO results instead").conflicts([
      "checkpoint",
      "nmsIou",
      "size",
    ]),
  )
  .addOption(unlabelledOption())
  .addOption(thresholdOption())
  .addOption(nmsIouOption())
  .addOption(checkpointOption())
  .addOption(sizeOption("a run's input size, in place of the spec's"))
  .action(async (path: string | undefined, flags: Flags) => {
    if (looksLikeAddress(flags.data) && !existsSync(flags.data))
      throw new UsageError("--data takes labelled files, and not a stream");
    const { evaluateFootage, readPredictions, scoreFootage } = await import("../../src/scoring/index.js");
    if (flags.predictions !== undefined) {
      if (path !== undefined) throw new UsageError("give either a model or --predictions, not both");
      const split = await open(flags);
      announce(split);
      const detections = await readPredictions(flags.predictions, split);
      return print(flags, await scoreFootage(split, detections, flags.threshold ?? PREDICTIONS_THRESHOLD));
    }
    if (path === undefined) throw new UsageError("name a run or an exported model, or pass --predictions");

    const { loadDetector } = await import("../../src/models/open.js");
    const detector = await loadDetector(path, flags);
    logProvenance(path, detector);
    const split = await openUnseen(path, flags, detector.classes);
    const bar = new ProgressBar();
    const scores = await evaluateFootage(detector, split, bar.scoring).finally(() => bar.clear());
    const { checkpoint, step, synthetic } = detector;
    await print(flags, scores, { checkpoint, step, synthetic });
  });
