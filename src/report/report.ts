/** Rebuilds a run's report from its folder, or compares several runs on one page. */
import { normalize, resolve } from "node:path";
import { UsageError, UserError } from "../base/errors.js";
import type { Split } from "../data/dataset.js";
import { openSplits } from "../data/open.js";
import { loadDetector } from "../models/open.js";
import { isBeingTrained } from "../models/runs/claim.js";
import { readMetricsLog } from "../models/runs/metrics-log.js";
import { openRun, type Run } from "../models/runs/run.js";
import { scoreSplit } from "../scoring/evaluate.js";
import { analyse, sizeCells } from "./analyse.js";
import { loadFindings, type Analysis, type Findings } from "./findings.js";
import { COLOURS, reportPath, writePage } from "./page.js";
import { factsOf, viewOf, type RunView } from "./view.js";

export interface ReportOptions {
  /** The page; by default the run's `report.html`, or `comparison.html` for several. */
  readonly out?: string;
  /** Scores each run's last checkpoint on this data set's val split, in place of what the run recorded. */
  readonly data?: string;
  readonly log?: (line: string) => void;
  readonly onScoring?: (done: number, total: number) => void;
}

async function analyseLast(run: Run, val: Split, { log, onScoring }: ReportOptions): Promise<Analysis> {
  const model = await loadDetector(run.folder);
  try {
    log?.(`${run.folder}: scoring step ${model.step} on ${val.source}`);
    return await analyse(model.step, await scoreSplit(model, val, onScoring), model);
  } finally {
    await model.close();
  }
}

async function findAfresh(run: Run, options: ReportOptions): Promise<Findings> {
  const { data = run.settings.data, log } = options;
  const { unlabelled } = run.settings;
  // The heat map is of what the run trained on, and another data set's train split is not that.
  const splits = options.data === undefined ? ["train", "val"] : ["val"];
  const { train, val } = await openSplits(data, splits, { classes: run.detector.classes, unlabelled, log });
  if (!val && options.data !== undefined) throw new UserError(`${data} has no val split to score on`);
  return { ...(train && { sizes: sizeCells(train) }), ...(val && { analysis: await analyseLast(run, val, options) }) };
}

async function view(run: Run, options: ReportOptions): Promise<RunView> {
  const records = await readMetricsLog(run.folder);
  const stored = await loadFindings(run.folder);
  const isTraining = isBeingTrained(run.folder);
  const shown = (findings: Findings) => viewOf(factsOf(run), records, findings, isTraining);
  const isCurrent = isTraining || (stored.analysis && stored.analysis.step === records.at(-1)?.step);
  if (options.data === undefined && isCurrent) return shown(stored);
  try {
    return shown({ ...stored, ...(await findAfresh(run, options)) });
  } catch (error) {
    if (!(error instanceof UserError) || options.data !== undefined) throw error;
    // A run that was copied without its data still has its curves.
    const note = `It could not be scored: ${error.message}`;
    options.log?.(`note: ${run.folder} could not be scored: ${error.message}`);
    options.log?.("  hint: if its data has moved, pass --data");
    return { ...shown(stored), note };
  }
}

/** Writes nothing but the page. */
export async function report(folders: readonly string[], options: ReportOptions = {}) {
  const distinct = [...new Map(folders.map((folder) => [resolve(folder), normalize(folder)])).values()];
  if (distinct.length > COLOURS.length) {
    throw new UsageError(`a page compares at most ${COLOURS.length} runs, but ${distinct.length} were given`);
  }
  const { out = distinct.length === 1 ? reportPath(distinct[0]!) : "comparison.html" } = options;
  if (!/\.html?$/i.test(out)) throw new UsageError(`the report is a web page, so ${out} must end in .html`);

  const runs = await Promise.all(distinct.map(openRun));
  const views: RunView[] = [];
  for (const run of runs) views.push(await view(run, options));
  await writePage(out, views);
  return {
    report: out,
    runs: views.map(({ name, status, steps, settings, analysis }) => ({
      run: name,
      status,
      steps,
      synthetic: settings.synthetic,
      ap50: analysis?.overall.ap50 ?? null,
      ap: analysis?.overall.ap ?? null,
      suggested: analysis?.suggested ?? null,
    })),
  };
}
