/** Steps an open engine to the end of a run, scoring and saving on the way. */
import type { Session } from "../engines/session.js";
import { UserError } from "../errors.js";
import type { Metrics } from "../evaluate/metrics.js";
import { checkpointPath, saveCheckpoint, type Checkpoint } from "../runs/checkpoint.js";
import { openMetricsLog, type StepRecord } from "../runs/metrics-log.js";
import type { Run } from "../runs/run.js";

const SAVE_INTERVAL_SECONDS = 300;
/** A run is scored at each tenth of its way, as long as that takes no more than a twentieth of its time. */
const SCORING_MARKS = 10;
const SCORING_SHARE = 0.05;

/** A loss or a weight stopped being finite. */
export class DivergedError extends UserError {}

export interface Progress extends StepRecord {
  /** The share of the run that is done. */
  readonly done: number;
  readonly secondsLeft: number;
}

/** Waits for a queued step, and gives its loss terms. */
type PendingTerms = () => Promise<Record<string, number>>;

export interface Trainer {
  readonly run: Run;
  readonly session: Pick<Session, "readState">;
  readonly start: { readonly step: number; readonly seconds: number; readonly bestAp50?: number };
  /** The variables that the deployed model reads. */
  readonly deployed: readonly string[];
  readonly rateAt: (done: number) => number;
  /** Queues a step, counted from 0, on the engine. */
  readonly startStep: (step: number, rate: number) => Promise<PendingTerms>;
  /** Absent without a val split. `costInSteps` is a guess at how long scoring takes. */
  readonly scoring?: { score(): Promise<Metrics>; readonly costInSteps: number };
  readonly onProgress?: (progress: Progress) => void;
  readonly signal?: AbortSignal;
}

export interface Outcome {
  readonly steps: number;
  readonly seconds: number;
  /** False when the run was interrupted; it was saved, and can be resumed. */
  readonly finished: boolean;
  /** The last checkpoint's figures on the val split. */
  readonly val?: Metrics;
}

interface StepInFlight {
  readonly step: number;
  readonly rate: number;
  readonly terms: PendingTerms;
}

export class TrainingLoop {
  private readonly began = performance.now();
  private readonly append: (record: StepRecord) => void;
  private saved: { step: number; seconds: number };
  private bestAp50: number;
  private scoringSeconds = 0;
  /** The first step also optimises the graph, so the pace is measured from its end. */
  private firstStep?: { step: number; seconds: number };

  constructor(private readonly trainer: Trainer) {
    this.append = openMetricsLog(trainer.run.folder, trainer.start.step);
    this.saved = trainer.start;
    this.bestAp50 = trainer.start.bestAp50 ?? -1;
  }

  async toEnd(): Promise<Outcome> {
    const { start, rateAt, startStep, signal } = this.trainer;
    let { step } = start;
    let done = this.doneAfter(step);
    let inFlight: StepInFlight | undefined;
    let val: Metrics | undefined;

    while (done < 1) {
      const rate = rateAt(done);
      const terms = await startStep(step, rate);
      // One step is always queued behind the running one, so that the engine never waits for us.
      if (inFlight) this.report(await this.settle(inFlight));
      inFlight = { step: ++step, rate, terms };

      const before = done;
      done = this.doneAfter(step);
      const isLast = done >= 1 || signal?.aborted === true;
      const scores = done >= 1 || (!isLast && this.isScoringDue(before, done, step));
      if (!isLast && !scores && !this.isSaveDue(step)) continue;

      val = await this.checkpoint(await this.settle(inFlight), scores);
      inFlight = undefined;
      if (isLast) break;
    }
    return { steps: step, seconds: this.saved.seconds, finished: done >= 1, val };
  }

  private get seconds(): number {
    return this.trainer.start.seconds + (performance.now() - this.began) / 1000;
  }

  private doneAfter(step: number): number {
    const { length } = this.trainer.run.settings;
    if ("steps" in length) return Math.min(1, step / length.steps);
    return step === 0 ? 0 : Math.min(1, this.seconds / length.seconds);
  }

  private secondsPerStep(step: number): number {
    const from = this.firstStep && this.firstStep.step < step ? this.firstStep : this.trainer.start;
    return (this.seconds - from.seconds) / (step - from.step);
  }

  private isSaveDue(step: number): boolean {
    const { saveEvery } = this.trainer.run.settings;
    return saveEvery ? step % saveEvery === 0 : this.seconds - this.saved.seconds >= SAVE_INTERVAL_SECONDS;
  }

  private isScoringDue(before: number, done: number, step: number): boolean {
    const { scoring, start } = this.trainer;
    if (!scoring || Math.floor(done * SCORING_MARKS) === Math.floor(before * SCORING_MARKS)) return false;
    const cost = scoring.costInSteps * this.secondsPerStep(step);
    return this.scoringSeconds + cost <= SCORING_SHARE * (this.seconds - start.seconds);
  }

  private async settle({ step, rate, terms: pending }: StepInFlight): Promise<StepRecord> {
    const terms = await pending();
    const broken = Object.entries(terms).filter(([, value]) => !Number.isFinite(value));
    if (broken.length > 0) {
      throw this.diverged(step, broken.map(([name, value]) => `the loss term \`${name}\` is ${value}`).join(" and "));
    }
    const loss = Object.values(terms).reduce((sum, term) => sum + term);
    const record = { step, loss, terms, rate, seconds: Math.round(this.seconds * 1000) / 1000 };
    this.firstStep ??= record;
    return record;
  }

  private report(record: StepRecord): void {
    this.append(record);
    const { length } = this.trainer.run.settings;
    const secondsLeft =
      "steps" in length
        ? (length.steps - record.step) * this.secondsPerStep(record.step)
        : length.seconds - this.seconds;
    this.trainer.onProgress?.({ ...record, done: this.doneAfter(record.step), secondsLeft: Math.max(0, secondsLeft) });
  }

  private async checkpoint(record: StepRecord, scores: boolean): Promise<Metrics | undefined> {
    const { run, session, scoring } = this.trainer;
    const state = await session.readState();
    // A finite loss can still have a gradient that is not, and that must not replace good weights.
    const spoiled = Object.entries(state).find(([, { data }]) => data.some((value) => !Number.isFinite(value)));
    if (spoiled) throw this.diverged(record.step, `${spoiled[0]} is no longer finite`);

    const checkpoint = { step: record.step, seconds: this.seconds, state };
    let val: Metrics | undefined;
    try {
      if (scores) {
        val = await scoring?.score();
        this.scoringSeconds += this.seconds - checkpoint.seconds;
        await this.keepIfBest({ ...checkpoint, ap50: val?.ap50 ?? undefined });
      }
    } finally {
      // A val image that cannot be read must not cost the training so far.
      this.report({ ...record, val });
      await saveCheckpoint(run.folder, "last", { ...checkpoint, ap50: val?.ap50 ?? undefined });
      this.saved = checkpoint;
    }
    return val;
  }

  /** With nothing to score by, the final weights are the best known. */
  private async keepIfBest({ state, ...checkpoint }: Checkpoint): Promise<void> {
    const { run, deployed } = this.trainer;
    if ((checkpoint.ap50 ?? -1) < this.bestAp50) return;
    const weights = Object.fromEntries(Object.entries(state).filter(([name]) => deployed.includes(name)));
    await saveCheckpoint(run.folder, "best", { ...checkpoint, state: weights });
    this.bestAp50 = checkpoint.ap50 ?? -1;
  }

  private diverged(step: number, what: string): DivergedError {
    const kept = checkpointPath(this.trainer.run.folder, "last");
    return new DivergedError(
      `training stopped at step ${step}: ${what}. ${kept} keeps step ${this.saved.step}, the last good checkpoint`,
      "lower the optimiser's rate, give the schedule a warm-up or the optimiser a clip, or look for a log or division that can meet zero",
    );
  }
}
