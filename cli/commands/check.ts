import { Command, Option } from "commander";
import { readOptionsOf, type ReadOptions } from "../../src/data/dataset.js";
import { locateSpec } from "../../src/language/locate-spec.js";
import type { SpecChoice } from "../last-build.js";
import { dataOption, readingLabels, setOption, sizeOption } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

type Flags = Omit<SpecChoice, "spec"> & ReadOptions & JsonFlag & { data?: string[]; resolved?: boolean };

const RESOLVED = "print the spec as one file, with its imports, parents and overrides worked in";

export const check = readingLabels(new Command("check"))
  .description("find the errors in a spec, and the boxes that it cannot learn")
  .argument("<spec>", "a .suav file")
  .addOption(dataOption("a data set, whose train split is matched against the spec's anchors"))
  .addOption(new Option("--resolved", RESOLVED).conflicts("data"))
  .addOption(setOption())
  .addOption(sizeOption())
  .action(async (given: string, flags: Flags) => {
    const spec = locateSpec(given);
    const { compile, renderDiagnostics } = await import("../../src/language/files.js");
    const detector = compile(spec, flags);
    const { name, warnings } = detector;
    if (warnings.length > 0) log(renderDiagnostics(warnings));
    const result = { detector: name, diagnostics: warnings };
    if (flags.resolved) {
      const { formatText } = await import("../../src/editor/format-files.js");
      const resolved = formatText(detector.resolvedSource(), spec);
      return printResult(flags, { ...result, resolved }, resolved.trimEnd());
    }
    if (flags.data === undefined) return printResult(flags, result, `${spec}: ${name} has no errors`);

    const { announce } = await import("../../src/data/open.js");
    const { openTrainingData } = await import("../../src/training/training-data.js");
    const { assessLearnability, formatLearnability, MOST_UNLEARNABLE } =
      await import("../../src/training/learnability/index.js");
    const { train: split, notes } = await openTrainingData(flags.data, detector, readOptionsOf(flags));
    announce({ ...split, notes }, log);
    const learnability = assessLearnability(detector, split);
    printResult(flags, { ...result, ...learnability }, formatLearnability(learnability));
    if (learnability.unlearnableShare > MOST_UNLEARNABLE) {
      log(`error: more than ${100 * MOST_UNLEARNABLE}% of the boxes cannot be learned`);
      process.exitCode = 1;
    }
  });
