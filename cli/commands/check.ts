import { Command, Option } from "commander";
import { locateSpec } from "../../src/language/locate-spec.js";
import type { SpecChoice } from "../last-build.js";
import { setOption, sizeOption } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

const RESOLVED = "print the spec as one file, with its imports, parents and overrides worked in";

export const check = new Command("check")
  .description("find the errors in a spec, and the boxes that it cannot learn")
  .argument("<spec>", "a .suav file")
  .option("--data <folder>", "a data set, whose train split is matched against the spec's anchors")
  .addOption(new Option("--resolved", RESOLVED).conflicts("data"))
  .addOption(setOption())
  .addOption(sizeOption())
  .action(async (spec: string, flags: Omit<SpecChoice, "spec"> & JsonFlag & { data?: string; resolved?: boolean }) => {
    const { compile, renderDiagnostics } = await import("../../src/language/files.js");
    const detector = compile(locateSpec(spec), flags);
    const { name, warnings } = detector;
    if (warnings.length > 0) log(renderDiagnostics(warnings));
    const result = { detector: name, diagnostics: warnings };
    if (flags.resolved) {
      const { formatText } = await import("../../src/editor/format-files.js");
      const resolved = formatText(detector.resolvedSource(), spec);
      return printResult(flags, { ...result, resolved }, resolved.trimEnd());
    }
    if (flags.data === undefined) return printResult(flags, result, `${spec}: ${name} has no errors`);

    const { announce, openSplit } = await import("../../src/data/open.js");
    const { assessLearnability, formatLearnability, MOST_UNLEARNABLE } =
      await import("../../src/training/learnability/index.js");
    const split = await openSplit(flags.data, "train", detector.classes);
    announce(split, log);
    const learnability = assessLearnability(detector, split);
    printResult(flags, { ...result, ...learnability }, formatLearnability(learnability));
    if (learnability.unlearnableShare > MOST_UNLEARNABLE) {
      log(`error: more than ${100 * MOST_UNLEARNABLE}% of the boxes cannot be learned`);
      process.exitCode = 1;
    }
  });
