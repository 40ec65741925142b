import { Command } from "commander";
import type { ReportOptions } from "../../src/report/report.js";
import { printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

export const report = new Command("report")
  .description("rebuild a run's report, or compare several runs on one page")
  .argument("<runs...>", "runs' folders")
  .option("-o, --out <file>", "the page; RUN/report.html, or comparison.html for several runs")
  .option("--data <folder>", "score each run's last checkpoint on this data set's val split")
  .action(async (runs: string[], flags: ReportOptions & JsonFlag) => {
    const reports = await import("../../src/report/report.js");
    const bar = new ProgressBar();
    const options = { ...flags, log: bar.note, onScoring: bar.scoring };
    const result = await reports.report(runs, options).finally(() => bar.clear());
    printResult(flags, result, `wrote ${result.report}`);
  });
