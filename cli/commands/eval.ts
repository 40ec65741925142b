import { statSync } from "node:fs";
import { Command, Option } from "commander";
import type { ReadOptions, Split } from "../../src/data/dataset.js";
import type { DetectorOptions } from "../../src/detect/open.js";
import { UsageError } from "../../src/errors.js";
import { checkpointOption, nmsIouOption, sizeOption, thresholdOption, unlabelledOption } from "../options.js";
import { log, logProvenance, printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

interface Flags extends DetectorOptions, Pick<ReadOptions, "unlabelled">, JsonFlag {
  data: string;
  split: string;
  predictions?: string;
}

/** For results that come with no spec. It bears on precision and recall, never on AP. */
const PREDICTIONS_THRESHOLD = 0.5;

async function open({ data, split: name, unlabelled }: Flags, classes?: readonly string[]) {
  const { openSplit } = await import("../../src/data/open.js");
  const split = await openSplit(data, name, classes, { unlabelled, log });
  split.notes.forEach(log);
  if (split.synthetic) log(`note: ${split.source} is SYNTHETIC data`);
  return split;
}

async function warnOfTrainingImages(path: string, split: Split): Promise<void> {
  const { locateCheckpoint } = await import("../../src/runs/checkpoint.js");
  const { loadPins, trainedOn } = await import("../../src/runs/pins.js");
  const { folder } = locateCheckpoint(path);
  const seen = statSync(folder).isDirectory() ? trainedOn(await loadPins(folder), split) : 0;
  if (seen > 0)
    log(`warning: the run trained on ${seen} of these ${split.images.length} images, which flatters its score`);
}

export const evaluate = new Command("eval")
  .description("score a detector on labelled images")
  .argument("[model]", "a run's folder, or an exported .onnx file")
  .requiredOption("--data <folder>", "a labelled data set")
  .option("--split <name>", "which part of it", "val")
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
    const { evaluateModel, formatMetrics, readPredictions, scoreDetections } =
      await import("../../src/evaluate/index.js");
    if (flags.predictions !== undefined) {
      if (path !== undefined) throw new UsageError("give either a model or --predictions, not both");
      const split = await open(flags);
      const metrics = scoreDetections(
        split,
        await readPredictions(flags.predictions, split),
        flags.threshold ?? PREDICTIONS_THRESHOLD,
      );
      return printResult(flags, metrics, formatMetrics(metrics));
    }
    if (path === undefined) throw new UsageError("name a run or an exported model, or pass --predictions");

    const { loadDetector } = await import("../../src/detect/open.js");
    const detector = await loadDetector(path, flags);
    logProvenance(path, detector);
    const split = await open(flags, detector.classes);
    await warnOfTrainingImages(path, split);
    const bar = new ProgressBar();
    const metrics = await evaluateModel(detector, split, bar.scoring).finally(() => bar.clear());
    const { checkpoint, step, synthetic } = detector;
    printResult(flags, { ...metrics, checkpoint, step, synthetic }, formatMetrics(metrics));
  });
