/** Steps an open engine to the end of a run, scoring and saving on the way. */
import { DivergedError, messageOf, UserError } from "../base/errors.js";
import { sum } from "../base/lists.js";
import type { Scope } from "../data/scope.js";
import type { Session } from "../engines/session.js";
import { deployedWeights } from "../graph/passes/average.js";
import { checkpointPath, saveCheckpoint, saveFailure, type Checkpoint } from "../models/runs/checkpoint.js";
import { MetricsLog, type StepRecord } from "../models/runs/metrics-log.js";
import type { Run } from "../models/runs/run.js";
import type { LiveReport } from "../report/live.js";
import type { Metrics } from "../scoring/metrics.js";
import type { VideoMetrics } from "../scoring/watch.js";
import type { AlarmRule } from "../vision/model.js";
import type { Validated, Validation } from "./validation.js";

const SAVE_INTERVAL_SECONDS = 300;
/** A run is scored at each tenth of its way, as long as that takes no more than a twentieth of its time. */
const SCORING_MARKS = 10;
const SCORING_SHARE = 0.05;
/** A loss this many times the first has diverged, though batch norm may keep it finite for ever. */
const LARGEST_LOSS_GROWTH = 1e6;

export interface Progress extends Omit<StepRecord, "val"> {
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
  /** Whether the model, as it would be deployed now, gives finite boxes and scores. */
  readonly givesNumbers: () => Promise<boolean>;
  readonly rateAt: (done: number) => number;
  /** Queues a step, counted from 0, on the engine. */
  readonly startStep: (step: number, rate: number) => Promise<PendingTerms>;
  /** Absent without a val split. */
  readonly scoring?: Validation;
  readonly report?: Pick<LiveReport, "begin" | "addStep" | "addScoring" | "end">;
  readonly log?: (line: string) => void;
  readonly onScoring?: (done: number, total: number) => void;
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
  /** Its alarms there, where val is video. */
  readonly alarms?: VideoMetrics["alarms"];
  /** What was chosen on val for it. */
  readonly thresholds?: readonly number[];
  readonly alarm?: AlarmRule;
  /** What was left out of val to save time. */
  readonly leftOut?: Scope["leftOut"];
}

interface StepInFlight {
  readonly step: number;
  readonly rate: number;
  readonly terms: PendingTerms;
}

export class TrainingLoop {
  private began = 0;
  private readonly log: MetricsLog;
  private step: number;
  private inFlight?: StepInFlight;
  private savedStep: number;
  /** A step's loss is measured before its update, so weights wait here until the next step's loss vouches for them. */
  private unproven?: Checkpoint;
  private snapshotSeconds: number;
  private bestAp50: number;
  private scoringSeconds = 0;
  /** The first step also optimises the graph, so the pace is measured from its end. */
  private firstStep?: StepRecord;
  /** Of the latest step. */
  private rate = 0;

  constructor(private readonly trainer: Trainer) {
    const { run, start } = trainer;
    this.log = new MetricsLog(run.folder, start.step);
    this.step = this.savedStep = start.step;
    this.snapshotSeconds = start.seconds;
    this.bestAp50 = start.bestAp50 ?? -1;
  }

  async toEnd(): Promise<Outcome> {
    const { report } = this.trainer;
    await report?.begin();
    this.began = performance.now();
    try {
      const outcome = await this.trainAndScore();
      await report?.end();
      return outcome;
    } catch (error) {
      if (error instanceof DivergedError) await saveFailure(this.trainer.run.folder, error.message);
      await report?.end(messageOf(error));
      throw error;
    }
  }

  private async trainAndScore(): Promise<Outcome> {
    const finished = await this.takeSteps();
    const checkpoint = await this.saveNow();
    const outcome = { steps: this.step, seconds: checkpoint.seconds, finished };
    const validated = finished ? await this.score(checkpoint, true) : undefined;
    if (!validated) return outcome;
    const { scoring, operating, notes } = validated;
    await this.save({ ...checkpoint, operating });
    for (const note of notes) this.trainer.log?.(note);
    const { thresholds, alarm } = operating;
    const leftOut = scoring.split.leftOut.filter(({ reason }) => reason === "sample");
    return { ...outcome, val: scoring.metrics, alarms: scoring.watch?.alarms, thresholds, alarm, leftOut };
  }

  /** Whether it reached the end. */
  private async takeSteps(): Promise<boolean> {
    const { rateAt, startStep, signal } = this.trainer;
    let done = this.doneAfter(this.step);
    while (done < 1 && !signal?.aborted) {
      const rate = rateAt(done);
      // One step is always queued behind the running one, so that the engine never waits for us.
      const terms = await this.savingOnFailure(startStep(this.step, rate));
      await this.settle();
      this.inFlight = { step: ++this.step, rate, terms };

      const before = done;
      done = this.doneAfter(this.step);
      const scores = this.isScoringDue(before, done, this.step);
      if (done >= 1 || !(scores || this.isSaveDue(this.step))) continue;
      const checkpoint = (this.unproven = await this.snapshot());
      if (scores) await this.savingOnFailure(this.score(checkpoint, false));
    }
    return done >= 1;
  }

  /** An image that cannot be read must not cost the training so far. */
  private async savingOnFailure<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof DivergedError) throw error;
      const { step } = await this.saveNow();
      throw new UserError(
        `${error.message}\nstep ${step} was saved, so --resume --force can carry on once it is mended`,
        error.hint ?? "`suavc data` lists every image that cannot be read",
      );
    }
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
    return saveEvery ? step % saveEvery === 0 : this.seconds - this.snapshotSeconds >= SAVE_INTERVAL_SECONDS;
  }

  private isScoringDue(before: number, done: number, step: number): boolean {
    const { scoring, start } = this.trainer;
    if (!scoring || Math.floor(done * SCORING_MARKS) === Math.floor(before * SCORING_MARKS)) return false;
    const cost = scoring.costInSteps * this.secondsPerStep(step);
    return this.scoringSeconds + cost <= SCORING_SHARE * (this.seconds - start.seconds);
  }

  /** Waits for the step in flight, if there is one, and records it. */
  private async settle(): Promise<void> {
    if (!this.inFlight) return;
    const { step, rate, terms: pending } = this.inFlight;
    this.inFlight = undefined;
    const terms = await pending();
    this.rate = rate;
    const largest = LARGEST_LOSS_GROWTH * Math.max(1, Math.abs(this.firstStep?.loss ?? Infinity));
    const broken = Object.entries(terms).filter(([, value]) => !(Math.abs(value) < largest));
    if (broken.length > 0) {
      throw this.diverged(step, broken.map(([name, value]) => `the loss term \`${name}\` is ${value}`).join(" and "));
    }
    const loss = sum(Object.values(terms));
    const record = { step, loss, terms, rate, seconds: Math.round(this.seconds * 1000) / 1000 };
    this.firstStep ??= record;
    this.log.append(record);

    const { length } = this.trainer.run.settings;
    const left = "steps" in length ? (length.steps - step) * this.secondsPerStep(step) : length.seconds - this.seconds;
    this.trainer.onProgress?.({ ...record, done: this.doneAfter(step), secondsLeft: Math.max(0, left) });
    if (this.unproven) await this.save(this.unproven);
    await this.trainer.report?.addStep(record);
  }

  private async snapshot(): Promise<Checkpoint> {
    await this.settle();
    const state = await this.trainer.session.readState();
    // A finite loss can still have a gradient that is not, and that must not replace good weights.
    const spoiled = Object.entries(state).find(([, { data }]) => data.some((value) => !Number.isFinite(value)));
    if (spoiled) throw this.diverged(this.step, `${spoiled[0]} is no longer finite`);
    // Nor can a loss vouch for the running statistics, which training never reads.
    if (!(await this.trainer.givesNumbers())) throw this.diverged(this.step, "the model gives NaN");
    this.snapshotSeconds = this.seconds;
    return { step: this.step, seconds: this.snapshotSeconds, state };
  }

  private async save(checkpoint: Checkpoint): Promise<void> {
    await saveCheckpoint(this.trainer.run.folder, "last", checkpoint);
    this.savedStep = checkpoint.step;
    this.unproven = undefined;
  }

  private async saveNow(): Promise<Checkpoint> {
    const checkpoint = await this.snapshot();
    if (checkpoint.step > this.savedStep) await this.save(checkpoint);
    return checkpoint;
  }

  /** Gives nothing without a val split, or when it is interrupted. */
  private async score(checkpoint: Checkpoint, isFinal: boolean): Promise<Validated | undefined> {
    const { scoring, signal, onScoring, log, report } = this.trainer;
    const onImage = (done: number, total: number) => {
      signal?.throwIfAborted();
      onScoring?.(done, total);
    };
    let ranking: Validated | undefined, fully: Validated | undefined;
    try {
      ranking = await scoring?.score(onImage);
      if (isFinal) fully = await scoring?.scoreFully?.(checkpoint.step, onImage);
    } catch (error) {
      if (signal?.aborted && error === signal.reason) return undefined;
      throw error instanceof DivergedError ? this.diverged(checkpoint.step, error.message) : error;
    }
    this.scoringSeconds += this.seconds - checkpoint.seconds;
    const validated = fully ?? ranking;
    const ap50 = ranking?.scoring.metrics.ap50 ?? undefined;
    await this.keepIfBest({ ...checkpoint, ap50, operating: validated?.operating });
    if (!validated) return undefined;
    report?.addScoring(checkpoint.step, validated.scoring);
    await this.log.addToLast({ val: validated.scoring.metrics });
    const where = scoring?.scoreFully ? "a sample of val" : "val";
    if (ap50 !== undefined) log?.(`step ${checkpoint.step}: AP50 ${(100 * ap50).toFixed(1)} on ${where}`);
    return validated;
  }

  /** With nothing to score by, the final weights are the best known. */
  private async keepIfBest({ state, ...checkpoint }: Checkpoint): Promise<void> {
    const { run } = this.trainer;
    if ((checkpoint.ap50 ?? -1) < this.bestAp50) return;
    await saveCheckpoint(run.folder, "best", { ...checkpoint, state: deployedWeights(state) });
    this.bestAp50 = checkpoint.ap50 ?? -1;
  }

  private diverged(step: number, what: string): DivergedError {
    const kept = `${checkpointPath(this.trainer.run.folder, "last")} keeps step ${this.savedStep}`;
    return new DivergedError(
      `training stopped at step ${step}: ${what}, at a rate of ${Number(this.rate.toPrecision(3))}. ${kept}`,
      "lower the optimiser's rate, give the schedule a warm-up or the optimiser a clip, or look for a log or division that can meet zero",
    );
  }
}
