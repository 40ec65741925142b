import { Command } from "commander";
import { locateSpec } from "../../src/language/locate-spec.js";
import type { SweepOptions } from "../../src/training/sweep/sweep.js";
import {
  dataOption,
  deviceOption,
  engineOption,
  readingLabels,
  runningOnCluster,
  setOption,
  sizeOption,
  wholeNumber,
} from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";
import { watched } from "../watched-training.js";

const GRID = "override a value in every spec; several values, as in train.batch=4,8, make a grid";

export const sweep = runningOnCluster(readingLabels(new Command("sweep")))
  .description("train variants over several seeds, and compare them; the same command carries on")
  .argument("<specs...>", ".suav files")
  .addOption(dataOption("a data set with a val split").makeOptionMandatory())
  .requiredOption("--steps <count>", "fit every run's schedule into this many steps", wholeNumber(1))
  .option("--seeds <count>", "how many runs of each variant; 3 by default", wholeNumber(1))
  .addOption(setOption(GRID))
  .option("-o, --out <folder>", "where the runs go; runs/sweep by default")
  .option("--save-every <steps>", "save a run this often, instead of every five minutes", wholeNumber(1))
  .option("--force", "train a variant though it cannot learn many of the boxes")
  .addOption(engineOption())
  .addOption(deviceOption())
  .addOption(sizeOption())
  .action(async (specs: string[], flags: SweepOptions & JsonFlag) => {
    const sweeping = await import("../../src/training/sweep/sweep.js");
    const { formatSweep, hasDiverged } = await import("../../src/training/sweep/table.js");
    const result = await sweeping.sweep(specs.map(locateSpec), { ...flags, log, watch: (start) => watched({}, start) });
    printResult(flags, result, formatSweep(result));
    if (flags.cancel) return;
    // An interruption has already set the status of its signal.
    if (!result.complete || result.variants.some(({ runs }) => runs.some(hasDiverged))) process.exitCode ??= 1;
  });
