import { Command, Option } from "commander";
import type { AnchorOptions } from "../../src/data/anchors/design.js";
import { wholeNumber } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

export const anchors = new Command("anchors")
  .description("fit anchor sizes to labelled boxes")
  .argument("<data>", "a data set, or a .csv file with the columns w and h")
  .option("-k <count>", "how many anchors; 5 by default", wholeNumber(1))
  .addOption(
    new Option("--distance <name>", "complement is 1 - IoU, the default; inverse is 1 / IoU").choices([
      "complement",
      "inverse",
    ]),
  )
  .addOption(
    new Option("--by <weight>", "count weighs every box alike, the default; size, every distinct size").choices([
      "count",
      "size",
    ]),
  )
  .option("--split <name>", "which part of a data set; train by default")
  .option("--seed <number>", "of the restarts; 0 by default", wholeNumber(0))
  .action(async (path: string, flags: AnchorOptions & JsonFlag & { split?: string }) => {
    const { readSizes } = await import("../../src/data/anchors/read-sizes.js");
    const { designAnchors, formatDesign } = await import("../../src/data/anchors/design.js");
    const design = designAnchors(await readSizes(path, flags.split, log), flags);
    printResult(flags, design, formatDesign(design));
  });
