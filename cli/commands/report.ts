import { Command } from "commander";
import { UsageError } from "../../src/base/errors.js";
import type { ReportOptions } from "../../src/report/report.js";
import { dataOption, readingLabels } from "../options.js";
import { printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

export const report = readingLabels(new Command("report"))
  .description("rebuild a run's report, or compare several runs on one page")
  .argument("<runs...>", "runs' folders")
  .option("-o, --out <file>", "the page; RUN/report.html, or a new file for --data or several runs")
  .addOption(dataOption("score each run's last checkpoint on this data set, as eval does"))
  .option("--split <name>", "which part of it, as for eval")
  .action(async (runs: string[], flags: ReportOptions & JsonFlag) => {
    if (flags.split !== undefined && flags.data === undefined) throw new UsageError("--split goes with --data");
    const reports = await import("../../src/report/report.js");
    const bar = new ProgressBar();
    const options = { ...flags, log: bar.note, onScoring: bar.scoring };
    const result = await reports.report(runs, options).finally(() => bar.clear());
    const { describeScope } = await import("../../src/data/scope.js");
    const scopes = result.runs.flatMap((run) => describeScope(run).map((line) => `${run.run}: ${line}`));
    printResult(flags, result, [`wrote ${result.report}`, ...scopes].join("\n"));
  });
