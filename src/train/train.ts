/** Starting a run, and carrying one on. */
import { join, parse, resolve } from "node:path";
import { compile, renderDiagnostics } from "../compile.js";
import { hasSplit, openSplit } from "../data/open.js";
import type { CompiledDetector } from "../elaborate/detector.js";
import { chooseEngine, type EngineChoice } from "../engines/choose.js";
import { UsageError, UserError } from "../errors.js";
import { formatSize, type Size, type TrainingPlan } from "../plan.js";
import { saveCheckpoint } from "../runs/checkpoint.js";
import { freeFolder, lockRun, requireFree } from "../runs/claim.js";
import { openRun, saveRun, saveSettings, type Run, type RunLength } from "../runs/run.js";
import { defaultData } from "./default-data.js";
import { TrainingLoop, type Outcome, type Progress } from "./loop.js";
import { inSteps } from "./schedule.js";
import { firstState, makeTrainer, openEngine, stepsPerEpoch } from "./trainer.js";
import type { Log, OpenEngine, TrainingData } from "./trainer.js";

export interface ResumeOptions extends Partial<EngineChoice> {
  /** A data set's folder. */
  readonly data?: string;
  /** Fits the whole schedule into this many steps. */
  readonly steps?: number;
  /** Fits the whole schedule into this long. */
  readonly seconds?: number;
  /** Saves every so many steps, instead of every five minutes. */
  readonly saveEvery?: number;
  readonly log?: Log;
  readonly onProgress?: (progress: Progress) => void;
  /** Saves and stops after the current step. */
  readonly signal?: AbortSignal;
}

export interface TrainOptions extends ResumeOptions {
  /** The run's folder; by default the first of `runs/NAME`, `runs/NAME-2`, ... that is free. */
  readonly out?: string;
  readonly seed?: number;
  /** Overrides, each as `path=value`. */
  readonly set?: readonly string[];
  readonly size?: Size;
}

export interface TrainResult extends Outcome, EngineChoice {
  /** The run's folder. */
  readonly run: string;
  /** The data set's folder. */
  readonly data: string;
  readonly synthetic: boolean;
}

function planOf({ name, plan }: CompiledDetector): TrainingPlan {
  if (!plan) throw new UserError(`${name} has no train section`, "add one with loss, batch, length and optimizer");
  return plan;
}

function chosenLength({ steps, seconds, saveEvery }: ResumeOptions): RunLength | undefined {
  if (steps !== undefined && seconds !== undefined) throw new UsageError("give either steps or a time, not both");
  if ([steps, saveEvery].some((count) => count !== undefined && !(Number.isSafeInteger(count) && count > 0))) {
    throw new UsageError("a number of steps must be whole and above 0");
  }
  if (seconds !== undefined && !(Number.isFinite(seconds) && seconds > 0))
    throw new UsageError("the time must be above 0");
  return steps ? { steps } : seconds ? { seconds } : undefined;
}

async function openData(path: string, { classes }: CompiledDetector): Promise<TrainingData> {
  const train = await openSplit(path, "train", classes);
  if (!train.images.some(({ boxes }) => boxes.some(({ crowd }) => !crowd))) {
    throw new UserError(`${train.source} has no boxes to learn from`);
  }
  const val = (await hasSplit(path, "val")) ? await openSplit(path, "val", classes) : undefined;
  // A path straight to one label file answers to any split's name.
  return { train, val: val?.source === train.source ? undefined : val };
}

function describe({ train, val }: TrainingData, plan: TrainingPlan): string[] {
  const boxes = train.images.reduce((count, image) => count + image.boxes.length, 0);
  const scored = val ? `${val.images.length} val images` : "no val split, so the run will not be scored";
  return [
    `data: ${train.images.length} ${train.synthetic ? "SYNTHETIC " : ""}images with ${boxes} boxes from ${train.source}; ${scored}`,
    ...new Set([...train.notes, ...(val?.notes ?? [])]),
    `steps take ${plan.batch} windows of ${formatSize(plan.window)}`,
  ];
}

/** Opens the engine and trains the run that `prepare` makes ready, with its folder locked. */
async function trainOnEngine(
  detector: CompiledDetector,
  data: TrainingData,
  options: ResumeOptions,
  prepare: (engine: OpenEngine, lock: (folder: string) => void) => Promise<Run>,
): Promise<TrainResult> {
  const { log, onProgress, signal } = options;
  const plan = planOf(detector);
  const choice = chooseEngine(options);
  const engine = await openEngine(detector, plan, data, choice);
  let unlock: (() => void) | undefined;
  try {
    for (const line of [
      `engine ${choice.engine}, device ${choice.device}: ${engine.session.description}`,
      ...describe(data, plan),
    ])
      log?.(line);
    const run = await prepare(engine, (folder) => (unlock = lockRun(folder)));
    const trainer = await makeTrainer(run, plan, data, engine);
    try {
      log?.(`run: ${run.folder}${trainer.start.step > 0 ? `, from step ${trainer.start.step}` : ""}`);
      const outcome = await new TrainingLoop({ ...trainer, onProgress, signal }).toEnd();
      return { run: run.folder, ...choice, data: run.settings.data, synthetic: run.settings.synthetic, ...outcome };
    } finally {
      await trainer.loader.close();
    }
  } finally {
    unlock?.();
    await engine.session.close();
  }
}

/** Trains the detector in the spec file `spec`, into a new run folder. */
export async function train(spec: string, options: TrainOptions = {}): Promise<TrainResult> {
  const { out, seed = 0, saveEvery, log = () => {} } = options;
  if (!Number.isSafeInteger(seed)) throw new UsageError("the seed must be a whole number");
  const requested = chosenLength(options);
  if (out !== undefined) requireFree(out);
  const detector = compile(spec, options);
  const plan = planOf(detector);

  // Held back, because the first line of a run names its engine.
  const notices = detector.warnings.length > 0 ? [renderDiagnostics(detector.warnings)] : [];
  const dataPath = resolve(options.data ?? (await defaultData(spec, plan, (line) => notices.push(line))));
  const data = await openData(dataPath, detector);
  const length = requested ?? { steps: Math.ceil(inSteps(plan.length, stepsPerEpoch(plan, data))) };

  return trainOnEngine(detector, data, options, async ({ variables }, lock) => {
    for (const notice of notices) log(notice);
    const state = await firstState(plan, variables, seed, log);
    // The folder comes last, so that a run that cannot start leaves nothing behind.
    const folder = out ?? freeFolder(join("runs", parse(spec).name));
    requireFree(folder);
    lock(folder);
    const run = {
      folder,
      detector,
      settings: { seed, length, data: dataPath, synthetic: data.train.synthetic, saveEvery },
    };
    await saveCheckpoint(folder, "last", { step: 0, seconds: 0, state });
    await saveRun(run);
    return run;
  });
}

/** Carries on from a run's last checkpoint, on either engine. A new length counts from the run's start. */
export async function resume(folder: string, options: ResumeOptions = {}): Promise<TrainResult> {
  const requested = chosenLength(options);
  const { detector, settings: stored } = await openRun(folder);
  const dataPath = resolve(options.data ?? stored.data);
  const data = await openData(dataPath, detector);
  const settings = {
    seed: stored.seed,
    length: requested ?? stored.length,
    data: dataPath,
    synthetic: stored.synthetic && data.train.synthetic,
    saveEvery: options.saveEvery ?? stored.saveEvery,
  };
  return trainOnEngine(detector, data, options, async (_, lock) => {
    lock(folder);
    await saveSettings(folder, settings);
    return { folder, detector, settings };
  });
}
