import { join, parse } from "node:path";
import { Command } from "commander";
import { locateSpec } from "../../src/build/locate-spec.js";
import { formatSummary } from "../../src/build/summary.js";
import { messageOf } from "../../src/errors.js";
import { rememberBuild, type SpecChoice } from "../last-build.js";
import { setOption, sizeOption } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

export const build = new Command("build")
  .description("compile a spec, and print its layers")
  .argument("<spec>", "a .suav file")
  .option("-o, --out <folder>", "where to write; compiled/NAME by default")
  .addOption(setOption())
  .addOption(sizeOption())
  .action(async (given: string, flags: Omit<SpecChoice, "spec"> & JsonFlag & { out?: string }) => {
    const { compile, renderDiagnostics } = await import("../../src/compile.js");
    const spec = locateSpec(given);
    const detector = compile(spec, flags);
    if (detector.warnings.length > 0) log(renderDiagnostics(detector.warnings));

    const { buildInto } = await import("../../src/build/build.js");
    const out = flags.out ?? join("compiled", parse(spec).name);
    const summary = await buildInto(out, detector);
    await rememberBuild({ ...flags, spec }).catch((error) =>
      log(`note: \`suavc train\` will need the spec's name: ${messageOf(error)}`),
    );
    printResult(
      flags,
      { ...summary, out, diagnostics: detector.warnings },
      `${formatSummary(summary)}\n\nwrote ${out}`,
    );
  });
