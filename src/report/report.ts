/** Rebuilds a run's report from its folder, or compares several runs on one page. */
import { existsSync } from "node:fs";
import { join, normalize, resolve } from "node:path";
import { UsageError, UserError } from "../base/errors.js";
import { readOptionsOf, type DataPaths, type ReadOptions, type Split } from "../data/dataset.js";
import { stemOf } from "../data/names.js";
import { openForScoring } from "../data/use/for-scoring.js";
import { openForTraining } from "../data/use/for-training.js";
import { loadDetector } from "../models/open.js";
import { isBeingTrained } from "../models/runs/claim.js";
import { readMetricsLog } from "../models/runs/metrics-log.js";
import { loadRecord } from "../models/runs/record.js";
import { openRun, readOptionsOfRun, type Run } from "../models/runs/run.js";
import { scoreSplit } from "../scoring/evaluate.js";
import { claimFile } from "../system/user-files.js";
import { analyse, sizeCells } from "./analyse.js";
import { loadFindings, type Analysis, type Findings } from "./findings.js";
import { COLOURS, reportPath, writePage } from "./page.js";
import { factsOf, viewOf, type RunView } from "./view.js";

export interface ReportOptions extends ReadOptions {
  /** The page; by default the run's `report.html`, or a new file for other data or several runs. */
  readonly out?: string;
  /** Scores each run's last checkpoint on this, as `eval` does, in place of what the run recorded. */
  readonly data?: DataPaths;
  /** Which part of `data`. */
  readonly split?: string;
  readonly onScoring?: (done: number, total: number) => void;
}

async function analyseLast(run: Run, val: Split, { log, onScoring }: ReportOptions): Promise<Analysis> {
  const model = await loadDetector(run.folder);
  const many = model.forMany(val.images.length);
  try {
    log?.(`${run.folder}: scoring step ${model.step} on ${val.source}`);
    return await analyse(model.step, await scoreSplit(many, val, onScoring), model);
  } finally {
    await many.close();
    await model.close();
  }
}

async function findAfresh(run: Run, options: ReportOptions): Promise<Findings> {
  const { data, log } = options;
  const { classes } = run.detector;
  const record = await loadRecord(run, data, readOptionsOf(options));
  if (data !== undefined) {
    const split = await openForScoring(data, options.split, classes, {
      ...readOptionsOf(options),
      record,
      isModel: true,
      log,
    });
    split.notes.forEach((note) => log?.(note));
    return { analysis: await analyseLast(run, split, options) };
  }
  const { train, val } = await openForTraining(run.settings.data, {
    ...readOptionsOfRun(run.settings),
    classes,
    record,
    log,
  });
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

/** Only a run's own page is rebuilt in place. Any other holds what a later call would not give again. */
function defaultPage([folder, another]: readonly string[], data?: DataPaths): string {
  if (another === undefined && data === undefined) return reportPath(folder!);
  const stem = another === undefined ? join(folder!, `report-${stemOf(resolve([data!].flat()[0]!))}`) : "comparison";
  for (let number = 1; ; number++) {
    const page = number === 1 ? `${stem}.html` : `${stem}-${number}.html`;
    if (!existsSync(page)) return page;
  }
}

/** Writes nothing but the page. */
export async function report(folders: readonly string[], options: ReportOptions = {}) {
  const distinct = [...new Map(folders.map((folder) => [resolve(folder), normalize(folder)])).values()];
  if (distinct.length > COLOURS.length) {
    throw new UsageError(`a page compares at most ${COLOURS.length} runs, but ${distinct.length} were given`);
  }
  const { out = defaultPage(distinct, options.data) } = options;
  if (options.data === undefined && Object.values(readOptionsOf(options)).some(Boolean))
    throw new UsageError("the flags that say how labels are read go with --data");
  if (!/\.html?$/i.test(out)) throw new UsageError(`the report is a web page, so ${out} must end in .html`);
  await claimFile(out, { name: "a report", mark: / suavc<\/title>/ });

  const runs = await Promise.all(distinct.map((folder) => openRun(folder, { mayBeEdited: true })));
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
      leftOut: analysis?.scope?.leftOut ?? [],
      caveats: analysis?.scope?.caveats ?? [],
    })),
  };
}
