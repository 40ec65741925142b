import { Command } from "commander";
import type { SynthOptions } from "../../src/data/synth/index.js";
import { sizeOption, wholeNumber } from "../options.js";
import { printResult, type JsonFlag } from "../output.js";

export const synth = new Command("synth")
  .description("make a synthetic thermal data set")
  .argument("[folder]", "a new or empty folder", "synthetic")
  .option("--seed <number>", "the same seed gives the same frames", wholeNumber(0))
  .option("--train <frames>", "how many training frames", wholeNumber(1))
  .option("--val <frames>", "how many val frames", wholeNumber(0))
  .option("--birds", "label the birds too, as a second class")
  .addOption(sizeOption("the frames' size"))
  .action(async (folder: string, { json, ...chosen }: Partial<SynthOptions> & JsonFlag) => {
    const { synthesize, SYNTH_DEFAULTS } = await import("../../src/data/synth/index.js");
    const options = { ...SYNTH_DEFAULTS, ...chosen };
    await synthesize(folder, options);
    printResult(
      { json },
      { folder, synthetic: true, ...options },
      `wrote ${options.train} train and ${options.val} val SYNTHETIC frames to ${folder}`,
    );
  });
