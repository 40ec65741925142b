import { Command } from "commander";
import { locateSpec } from "../../src/build/locate-spec.js";
import type { SpecChoice } from "../last-build.js";
import { setOption, sizeOption } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

export const check = new Command("check")
  .description("find the errors in a spec")
  .argument("<spec>", "a .suav file")
  .addOption(setOption())
  .addOption(sizeOption())
  .action(async (spec: string, flags: Omit<SpecChoice, "spec"> & JsonFlag) => {
    const { compile, renderDiagnostics } = await import("../../src/compile.js");
    const { name, warnings } = compile(locateSpec(spec), flags);
    if (warnings.length > 0) log(renderDiagnostics(warnings));
    printResult(flags, { detector: name, diagnostics: warnings }, `${spec}: ${name} has no errors`);
  });
