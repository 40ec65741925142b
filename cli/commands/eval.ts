import { Command, Option } from "commander";
import { UsageError } from "../../src/base/errors.js";
import type { EvaluateOptions, Evaluation } from "../../src/models/evaluate.js";
import type { VideoMetrics } from "../../src/scoring/watch.js";
import {
  anyDepthOption,
  checkpointOption,
  dataOption,
  deviceOption,
  falseAlarmsOption,
  nmsIouOption,
  readingLabels,
  sizeOption,
  thresholdOption,
} from "../options.js";
import { log, logProvenance, printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

interface Flags extends EvaluateOptions, JsonFlag {
  data: string[];
  predictions?: string;
}

async function score(path: string | undefined, { predictions, data, ...flags }: Flags): Promise<Evaluation> {
  const { evaluate, evaluatePredictions } = await import("../../src/models/evaluate.js");
  if (predictions !== undefined) {
    if (path !== undefined) throw new UsageError("give either a model or --predictions, not both");
    return evaluatePredictions(predictions, data, { ...flags, log });
  }
  if (path === undefined) throw new UsageError("name a run or an exported model, or pass --predictions");
  const bar = new ProgressBar();
  const options: EvaluateOptions = {
    log: bar.note,
    onOpened: (model) => logProvenance(path, model),
    onScoring: bar.scoring,
  };
  return evaluate(path, data, { ...flags, ...options }).finally(() => bar.clear());
}

const predictionsOption = new Option("--predictions <file>", "score any detector's COCO results instead");

export const evaluate = readingLabels(new Command("eval"))
  .description("score a detector on labelled images or video")
  .argument("[model]", "a run's folder, or an exported .onnx file")
  .addOption(dataOption("a labelled data set, a label file or a labelled video").makeOptionMandatory())
  .option("--split <name>", "which part of it, or `all`; val by default, or all of a set that names no val")
  .addOption(predictionsOption.conflicts(["checkpoint", "nmsIou", "size", "device"]))
  .addOption(thresholdOption())
  .addOption(falseAlarmsOption())
  .addOption(nmsIouOption())
  .addOption(checkpointOption())
  .addOption(anyDepthOption())
  .addOption(deviceOption("cpu by default"))
  .addOption(sizeOption("a run's input size, in place of the spec's"))
  .action(async (path: string | undefined, flags: Flags) => {
    const result = await score(path, flags);
    const { describeScope } = await import("../../src/data/scope.js");
    const { formatMetrics, formatVideoMetrics } = await import("../../src/scoring/format.js");
    const classes = result.classes.map(({ name }) => name);
    const video = result.videos ? ["", formatVideoMetrics(result as VideoMetrics, classes)] : [];
    const lines = [formatMetrics(result), ...video, "", `Scored on ${result.source}.`, ...describeScope(result)];
    printResult(flags, result, lines.join("\n"));
  });
