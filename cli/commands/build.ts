import { join, parse } from "node:path";
import { Command } from "commander";
import { messageOf, UsageError } from "../../src/base/errors.js";
import { locateSpec } from "../../src/language/locate-spec.js";
import { formatSummary } from "../../src/report/spec/summary.js";
import { rememberBuild, type SpecChoice } from "../last-build.js";
import { setOption, sizeOption } from "../options.js";
import { log, printResult, reportFailure, type JsonFlag } from "../output.js";
import { makeWay } from "../waiting.js";

type Flags = Omit<SpecChoice, "spec"> & JsonFlag & { out?: string; watch?: boolean };

async function buildOnce(spec: string, flags: Flags, beforeImport?: (path: string) => void): Promise<void> {
  const { compile, renderDiagnostics } = await import("../../src/language/files.js");
  const detector = compile(spec, { ...flags, textOf: (path) => void beforeImport?.(path) });
  if (detector.warnings.length > 0) log(renderDiagnostics(detector.warnings));

  const { buildInto } = await import("../../src/export/build.js");
  const out = flags.out ?? join("compiled", parse(spec).name);
  const summary = await buildInto(out, detector);
  await rememberBuild({ ...flags, spec }).catch((error) =>
    log(`note: \`suavc train\` will need the spec's name: ${messageOf(error)}`),
  );
  printResult(flags, { ...summary, out, diagnostics: detector.warnings }, `${formatSummary(summary)}\n\nwrote ${out}`);
}

/** Ends only for a wrong call, which no edit would mend. */
async function keepBuilding(spec: string, flags: Flags): Promise<never> {
  const { WatchedFiles } = await import("../../src/editor/watch.js");
  for (;;) {
    const files = new WatchedFiles();
    files.add(spec);
    try {
      await buildOnce(spec, flags, (path) => files.add(path));
    } catch (error) {
      if (error instanceof UsageError) throw error;
      reportFailure(error, flags.json ?? false);
    }
    log(`\nwatching ${spec} and its imports; Ctrl-C stops\n`);
    makeWay(true);
    await files.changed();
  }
}

export const build = new Command("build")
  .description("compile a spec, and print its layers")
  .argument("<spec>", "a .suav file")
  .option("-o, --out <folder>", "where to write; compiled/NAME by default")
  .option("--watch", "build again whenever the spec or one of its imports is saved")
  .addOption(setOption())
  .addOption(sizeOption())
  .action((given: string, flags: Flags) => (flags.watch ? keepBuilding : buildOnce)(locateSpec(given), flags));
