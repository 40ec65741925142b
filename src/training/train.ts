/** Starting a run, and carrying one on. */
import { join, parse, resolve } from "node:path";
import { UsageError, UserError } from "../base/errors.js";
import { readOptionsOf, type DataPaths, type ReadOptions } from "../data/dataset.js";
import { scopeOf, type Scope } from "../data/scope.js";
import type { EngineChoice } from "../engines/choose.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import { compile, renderDiagnostics } from "../language/files.js";
import type { TrainingPlan } from "../language/plan.js";
import { loadCheckpoint, saveCheckpoint } from "../models/runs/checkpoint.js";
import { freeFolder, lockRun, requireFree } from "../models/runs/claim.js";
import { dataChanges, loadPins, pinData, savePins, specDigest } from "../models/runs/pins.js";
import { loadRecord, saveRecord } from "../models/runs/record.js";
import {
  openRun,
  readOptionsOfRun,
  saveSettings,
  saveSpec,
  specPath,
  type Run,
  type RunLength,
  type RunSettings,
} from "../models/runs/run.js";
import { LiveReport } from "../report/live.js";
import { formatSize, type Size } from "../vision/size.js";
import { defaultData } from "./default-data.js";
import { firstState, inheritedRecord, pretrainedWeights } from "./first-state.js";
import { footageFacts } from "./footage-facts.js";
import { GENTLE_STEPS, gently } from "./gentle.js";
import { inheritWeights, newClassesOf, openParent, requireSameInput } from "./inherit.js";
import { TrainingLoop, type Outcome, type Progress } from "./loop.js";
import { inSteps } from "./schedule.js";
import { makeTrainer, openEngine, stepsPerEpoch, type OpenEngine } from "./trainer.js";
import { openTrainingData, requireLearnable, type TrainingData } from "./training-data.js";
import { checkWishes } from "./validation.js";

export interface ResumeOptions extends Partial<EngineChoice>, ReadOptions {
  /** A data set's folder, or several to join. */
  readonly data?: DataPaths;
  /** Fits the whole schedule into this many steps. */
  readonly steps?: number;
  /** Fits the whole schedule into this long. */
  readonly seconds?: number;
  /** Saves every so many steps, instead of every five minutes. */
  readonly saveEvery?: number;
  /** Trains though many boxes cannot be learned or `init` has another input, and resumes though the data has changed. */
  readonly force?: boolean;
  /** Ships the alarm rule that raises at most this many false alarms an hour on val, which must be video. */
  readonly falseAlarms?: number;
  /** Told of each val image as it is scored. */
  readonly onScoring?: (done: number, total: number) => void;
  readonly onProgress?: (progress: Progress) => void;
  /** Saves and stops after the current step. */
  readonly signal?: AbortSignal;
}

export interface TrainOptions extends ResumeOptions {
  /** The run's folder; by default the first of `runs/NAME`, `runs/NAME-2`, ... that is free. */
  readonly out?: string;
  /** NAME in that default, in place of the spec's file's. */
  readonly name?: string;
  readonly seed?: number;
  /** For trained weights: a lower rate, a shorter default length, and batch norm's statistics as they are. */
  readonly gentle?: boolean;
  /** Another run, or one of its checkpoints, whose weights take the place of the spec's `init`. */
  readonly init?: string;
  /** Overrides, each as `path=value`. */
  readonly set?: readonly string[];
  readonly size?: Size;
}

export interface TrainResult extends Omit<Outcome, "leftOut">, EngineChoice, Scope {
  /** The run's folder. */
  readonly run: string;
  /** The run's `report.html`. */
  readonly report: string;
  /** The data set's folder; a list when several are joined. */
  readonly data: DataPaths;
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

function absolute(data: DataPaths): DataPaths {
  const paths = [...new Set([data].flat().map((path) => resolve(path)))];
  if (paths.length === 0) throw new UsageError("the list of data sets is empty");
  return paths.length === 1 ? paths[0]! : paths;
}

/** The file that was really read, and what changes it. */
function describeSpec(spec: string, { set = [], size }: TrainOptions): string {
  const overrides = [...set.map((item) => `--set ${item}`), ...(size ? [`--size ${formatSize(size)}`] : [])];
  return [`spec: ${resolve(spec)}`, ...overrides].join(" ");
}

const toSettings = ({ format, ...meaning }: ReturnType<typeof readOptionsOf>) => ({ ...meaning, labelFormat: format });

/** Opens the engine and trains the run that `prepare` makes ready, with its folder locked. */
async function trainOnEngine(
  detector: CompiledDetector,
  data: TrainingData,
  options: ResumeOptions & Pick<RunSettings, "gentle" | "newClasses">,
  prepare: (engine: OpenEngine, lock: (folder: string) => Promise<void>) => Promise<Run>,
): Promise<TrainResult> {
  const { log, onProgress, onScoring, signal } = options;
  const plan = options.gentle ? gently(detector, planOf(detector), options.newClasses) : planOf(detector);
  const thresholdNotes = checkWishes(detector, data.val, options.falseAlarms);
  const engine = await openEngine(detector, plan, data, options);
  const { choice } = engine.session;
  let unlock: (() => void) | undefined;
  try {
    log?.(`engine ${choice.engine}, device ${choice.device}: ${engine.session.description}`);
    for (const line of [
      ...data.summary,
      ...thresholdNotes,
      `steps take ${plan.batch} windows of ${formatSize(plan.window)}`,
    ])
      log?.(line);
    const run = await prepare(engine, async (folder) => void (unlock = await lockRun(folder)));
    const trainer = await makeTrainer(run, plan, data, engine);
    try {
      log?.(`run: ${run.folder}${trainer.start.step > 0 ? `, from step ${trainer.start.step}` : ""}`);
      const report = new LiveReport(run, data.train, trainer.start.step, log);
      const outcome = await new TrainingLoop({ ...trainer, report, log, onProgress, onScoring, signal }).toEnd();
      const { data: dataPath, synthetic } = run.settings;
      return {
        run: run.folder,
        report: report.path,
        ...choice,
        data: dataPath,
        synthetic,
        ...outcome,
        ...scopeOf(data),
        leftOut: [...data.leftOut, ...(outcome.leftOut ?? [])],
      };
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
  const { out, seed = 0, init, saveEvery, falseAlarms, gentle, force = false, log = () => {} } = options;
  if (!Number.isSafeInteger(seed)) throw new UsageError("the seed must be a whole number");
  const requested = chosenLength(options);
  if (out !== undefined) requireFree(out);
  const detector = compile(spec, options);
  const plan = planOf(detector);
  const parent = init === undefined ? undefined : (await openParent(init)).detector;
  if (parent && !force) requireSameInput(init!, parent, detector);
  const newClasses = gentle && parent ? newClassesOf(detector, parent) : undefined;

  // Held back, because the first line of a run names its engine.
  const notices = [describeSpec(spec, options)];
  const warnings = detector.warnings.filter(({ code }) => code !== "frozen-unloaded" || init === undefined);
  if (warnings.length > 0) notices.push(renderDiagnostics(warnings));
  const hold = (line: string) => notices.push(line);
  const dataPath = absolute(options.data ?? (await defaultData(spec, plan, hold)));
  const reading = readOptionsOf(options);
  const record = await inheritedRecord(init, plan.init, dataPath, reading);
  const data = await openTrainingData(dataPath, detector, { ...reading, record, log: hold });
  hold(requireLearnable(detector, data, force));
  const planned = Math.ceil(inSteps(plan.length, stepsPerEpoch(plan, data)));
  const length = requested ?? { steps: gentle ? Math.min(planned, GENTLE_STEPS) : planned };

  return trainOnEngine(detector, data, { ...options, newClasses }, async ({ variables }, lock) => {
    for (const notice of notices) log(notice);
    const earlier = init === undefined ? undefined : await inheritWeights(init, detector, variables, seed, log);
    const state = firstState(variables, earlier?.weights ?? (await pretrainedWeights(plan.init, variables, log)), seed);
    const synthetic = data.train.synthetic && (earlier?.synthetic ?? true);
    const footage = await footageFacts(data.train.images, detector, log);
    const settings = {
      seed,
      length,
      data: dataPath,
      ...toSettings(reading),
      ...footage,
      synthetic,
      saveEvery,
      falseAlarms,
      gentle,
      newClasses,
      flutter: earlier?.flutter,
    };

    // The folder comes last, so that a run that cannot start leaves nothing behind.
    const folder = out ?? freeFolder(join("runs", options.name ?? parse(spec).name));
    requireFree(folder);
    await lock(folder);
    await saveCheckpoint(folder, "last", { step: 0, seconds: 0, state });
    await saveSpec(folder, detector);
    await savePins(folder, { spec: await specDigest(specPath(folder)), ...pinData(data) });
    await saveRecord(folder, data.record);
    await saveSettings(folder, settings);
    return { folder, detector, settings };
  });
}

/** Carries on from a run's last checkpoint, on either engine. A new length counts from the run's start. */
export async function resume(folder: string, options: ResumeOptions = {}): Promise<TrainResult> {
  const requested = chosenLength(options);
  const run = await openRun(folder);
  const { detector, settings: stored } = run;
  const pins = await loadPins(folder);
  const reached = await loadCheckpoint(folder, "last", []);
  if (requested && ("steps" in requested ? requested.steps < reached.step : requested.seconds < reached.seconds)) {
    const past = `${reached.step} steps and ${Math.round(reached.seconds)} s`;
    throw new UsageError(`${folder} has already trained for ${past}`, "a new length counts from the run's start");
  }

  const { saveEvery = stored.saveEvery, falseAlarms = stored.falseAlarms } = options;
  const dataPath = absolute(options.data ?? stored.data);
  const reading = readOptionsOfRun(stored, options);
  const record = await loadRecord(run, dataPath, reading);
  const data = await openTrainingData(dataPath, detector, { ...reading, record });
  const changes = dataChanges(pins, data);
  const changed = [`${[dataPath].flat().join(" and ")} is not the data that ${folder} trained on:`, ...changes].join(
    "\n  ",
  );
  if (changes.length > 0 && !options.force)
    throw new UserError(changed, "--force carries on with the data as it is now");

  const synthetic = stored.synthetic && data.train.synthetic;
  const settings = {
    ...stored,
    length: requested ?? stored.length,
    data: dataPath,
    ...toSettings(reading),
    ...(changes.length > 0 && (await footageFacts(data.train.images, detector))),
    synthetic,
    saveEvery,
    falseAlarms,
  };
  return trainOnEngine(
    detector,
    data,
    { ...options, gentle: stored.gentle, newClasses: stored.newClasses },
    async (_, lock) => {
      await lock(folder);
      if (changes.length > 0) options.log?.(changed);
      // Unchanged data gives the same two files, but for a run of format 1, which gains them.
      await saveRecord(folder, data.record);
      await savePins(folder, { ...pins, ...pinData(data) });
      await saveSettings(folder, settings);
      return { folder, detector, settings };
    },
  );
}
