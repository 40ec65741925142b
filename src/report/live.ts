/** Keeps a run's `report.html` fresh while it trains. Nothing that goes wrong here stops the training. */
import { messageOf } from "../base/errors.js";
import type { Split } from "../data/dataset.js";
import { readMetricsLog, type LoggedStep } from "../models/runs/metrics-log.js";
import type { Run } from "../models/runs/run.js";
import type { Scoring } from "../scoring/metrics.js";
import { analyse, sizeCells } from "./analyse.js";
import { loadFindings, saveFindings, type Findings } from "./findings.js";
import { reportPath, writePage } from "./page.js";
import { factsOf, viewOf, type RunFacts } from "./view.js";

const LEAST_PAUSE_MS = 5000;
/** Writing the page and analysing a scoring each take at most this share of the time. */
const TIME_SHARE = 0.003;

/** Spaces a job out by what it has cost. */
class Pace {
  private dueAt = performance.now() + LEAST_PAUSE_MS;

  get isDue(): boolean {
    return performance.now() >= this.dueAt;
  }

  async time(job: () => Promise<void>): Promise<void> {
    const began = performance.now();
    await job();
    const now = performance.now();
    this.dueAt = now + Math.max(LEAST_PAUSE_MS, (now - began) / TIME_SHARE);
  }
}

export class LiveReport {
  readonly path: string;
  private facts?: RunFacts;
  private records: LoggedStep[] = [];
  private findings: Findings = {};
  private unanalysed?: { step: number; scoring: Scoring };
  private readonly paces = { page: new Pace(), analysis: new Pace() };
  private hasWarned = false;

  constructor(
    private readonly run: Run,
    private readonly train: Split,
    private readonly firstStep: number,
    private readonly log?: (line: string) => void,
  ) {
    this.path = reportPath(run.folder);
  }

  /** The metrics log must already have dropped the steps that a resumed run repeats. */
  async begin(): Promise<void> {
    await this.attempt(async () => {
      this.facts = factsOf(this.run);
      const { analysis } = await loadFindings(this.run.folder);
      const stillHolds = analysis && analysis.step <= this.firstStep;
      this.findings = { sizes: sizeCells(this.train), analysis: stillHolds ? analysis : undefined };
      this.records = await readMetricsLog(this.run.folder);
    });
    await this.saveFindings();
    await this.write(true);
  }

  async addStep(record: LoggedStep): Promise<void> {
    this.records.push(record);
    const { page, analysis } = this.paces;
    if (this.unanalysed && analysis.isDue) {
      await analysis.time(async () => {
        await this.analyse();
        await this.saveFindings();
        await this.write(true);
      });
    } else if (page.isDue) await page.time(() => this.write(true));
  }

  /** Of the step that was added last. */
  addScoring(step: number, scoring: Scoring): void {
    const last = this.records.pop();
    if (last) this.records.push({ ...last, val: scoring.metrics });
    this.unanalysed = { step, scoring };
  }

  async end(failure?: string): Promise<void> {
    await this.analyse();
    this.findings.failure = failure;
    await this.saveFindings();
    await this.write(false);
  }

  private analyse(): Promise<void> {
    const latest = this.unanalysed;
    this.unanalysed = undefined;
    return this.attempt(async () => {
      if (latest) this.findings.analysis = await analyse(latest.step, latest.scoring, this.run.detector);
    });
  }

  private saveFindings(): Promise<void> {
    return this.attempt(() => saveFindings(this.run.folder, this.findings));
  }

  private write(isTraining: boolean): Promise<void> {
    return this.attempt(async () => {
      if (this.facts) await writePage(this.path, [viewOf(this.facts, this.records, this.findings, isTraining)]);
    });
  }

  private async attempt(job: () => Promise<void>): Promise<void> {
    try {
      await job();
    } catch (error) {
      if (!this.hasWarned)
        this.log?.(`warning: the report may be out of date, but the run is unharmed: ${messageOf(error)}`);
      this.hasWarned = true;
    }
  }
}
