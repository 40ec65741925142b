import { Command, InvalidArgumentError } from "commander";
import { UserError } from "../../src/base/errors.js";
import { readOptionsOf, type ReadOptions } from "../../src/data/dataset.js";
import { locateSpec } from "../../src/language/locate-spec.js";
import { packagePath } from "../../src/system/paths.js";
import { readingLabels } from "../options.js";
import { log, printJson, printResult, reportFailure, type JsonFlag } from "../output.js";

interface Flags extends ReadOptions, JsonFlag {
  sheet?: string;
  spec?: string;
}

function pngFile(path: string): string {
  if (!/\.png$/i.test(path)) throw new InvalidArgumentError("Give a name that ends in .png.");
  return path;
}

async function compileSpec(spec?: string) {
  const { compile } = await import("../../src/language/files.js");
  return compile(spec === undefined ? packagePath("specs/scout.suav") : locateSpec(spec));
}

export const data = readingLabels(new Command("data"))
  .description("say what a data set holds and what is wrong with it")
  .argument("<path>", "a data set's folder, or its data.yaml, JSON, XML or CSV file")
  .option("--sheet <file.png>", "draw augmented training samples with their boxes", pngFile)
  .option("--spec <spec>", "check the labels against this spec's classes, and draw its samples in place of scout's")
  .action(async (path: string, { sheet, spec, json, ...flags }: Flags) => {
    const { openDataset } = await import("../../src/data/open.js");
    const { failedReport, inspectDataset } = await import("../../src/data/inspect/inspect.js");
    const { formatReport } = await import("../../src/data/inspect/format.js");
    const detector = spec === undefined ? undefined : await compileSpec(spec);
    const dataset = await openDataset(path, { ...readOptionsOf(flags), classes: detector?.classes, log }).catch(
      (error: unknown) => {
        if (!json || !(error instanceof UserError)) throw error;
        process.exitCode = reportFailure(error, false);
        printJson(failedReport(path, error));
      },
    );
    if (!dataset) return;

    const report = await inspectDataset(dataset, log);
    if (report.errors > 0) process.exitCode = 1;
    if (sheet !== undefined && report.errors > 0) log("no sheet is drawn until the errors are mended");
    const drawn = report.errors === 0 ? sheet : undefined;
    if (drawn !== undefined) {
      const { writeContactSheet } = await import("../../src/training/contact-sheet.js");
      await writeContactSheet(drawn, dataset, detector ?? (await compileSpec()));
      log(`wrote ${drawn}: targets are green; crowds and cut boxes, which are ignored, are orange`);
    }
    printResult({ json }, { ...report, sheet: drawn }, formatReport(report));
  });
