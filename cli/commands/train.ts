import { basename, resolve } from "node:path";
import { Command, Option } from "commander";
import { UsageError } from "../../src/base/errors.js";
import { locateSpec } from "../../src/language/locate-spec.js";
import { formatAlarms, formatMetrics, formatRule } from "../../src/scoring/format.js";
import type { TrainOptions } from "../../src/training/train.js";
import { shellWord } from "../../src/system/programs.js";
import { lastBuild, type SpecChoice } from "../last-build.js";
import {
  dataOption,
  deviceOption,
  engineOption,
  falseAlarmsOption,
  readingLabels,
  seconds,
  setOption,
  sizeOption,
  wholeNumber,
} from "../options.js";
import { printResult, type JsonFlag } from "../output.js";
import { formatDuration } from "../progress.js";
import { watched } from "../watched-training.js";

interface Flags extends TrainOptions, JsonFlag {
  time?: number;
  resume?: string;
}

const timeOption = new Option("--time <length>", "fit the whole schedule into this long, such as 3m");
const resumeOption = new Option("--resume <run>", "carry on from a run's last checkpoint");

export const train = readingLabels(new Command("train"))
  .description("train a detector")
  .argument("[spec]", "a .suav file; by default that of --init, or else the one built last in this folder")
  .addOption(dataOption("a labelled data set"))
  .option("-o, --out <folder>", "the run's folder; runs/NAME by default")
  .option("--steps <count>", "fit the whole schedule into this many steps", wholeNumber(1))
  .addOption(timeOption.argParser(seconds).conflicts("steps"))
  .option("--seed <number>", "of every random draw; 0 by default", wholeNumber(0))
  .option("--save-every <steps>", "save this often, instead of every five minutes", wholeNumber(1))
  .addOption(resumeOption.conflicts(["out", "seed", "set", "size", "init"]))
  .option(
    "--init <run>",
    "start from another run's weights, or suavc/thermal's or suavc/daylight's; with no spec, fine-tune it gently",
  )
  .option(
    "--force",
    "train though many boxes cannot be learned or --init has another input, or resume though the data has changed",
  )
  .addOption(falseAlarmsOption())
  .addOption(engineOption())
  .addOption(deviceOption())
  .addOption(setOption())
  .addOption(sizeOption())
  .action(async (spec: string | undefined, flags: Flags) => {
    if (spec !== undefined && flags.resume !== undefined)
      throw new UsageError("a run holds its own spec, so --resume takes none");
    const training = await import("../../src/training/train.js");
    const result = await watched({ ...flags, seconds: flags.time }, async (options) => {
      if (flags.resume !== undefined) return training.resume(flags.resume, options);
      if (spec === undefined && flags.init !== undefined)
        return (await import("../../src/training/fine-tune.js")).fineTune(flags.init, options);
      const chosen: SpecChoice = spec === undefined ? await lastBuild() : { spec: locateSpec(spec) };
      const set = [...(chosen.set ?? []), ...(flags.set ?? [])];
      return training.train(chosen.spec, { ...options, set, size: flags.size ?? chosen.size });
    });

    const { describeScope } = await import("../../src/data/scope.js");
    const run = shellWord(result.run);
    const lines = [
      `${result.finished ? "trained" : "stopped and saved"} ${result.run}: ${result.steps} steps in ${formatDuration(result.seconds)}`,
      ...(result.val ? [`the last checkpoint on val: ${formatMetrics(result.val)}`] : []),
      ...(result.alarms
        ? [formatAlarms(result.alarms)]
        : result.alarm
          ? [`Tracks alarm at ${formatRule(result.alarm)}.`]
          : []),
      ...(result.thresholds ? ["The thresholds were chosen on val, which flatters the figures there."] : []),
      ...(result.finished ? describeScope(result) : []),
      `report: ${result.report}`,
      result.finished
        ? `next: suavc export ${run} -o ${shellWord(`${basename(resolve(result.run))}.onnx`)}`
        : `carry on with: suavc train --resume ${run}`,
    ];
    printResult(flags, result, lines.join("\n"));
  });
