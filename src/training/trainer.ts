/** Puts a run's parts together: graphs, engine, first weights and loader. */
import { existsSync } from "node:fs";
import type { HostTensors } from "../base/host-tensor.js";
import { groupBy, sumOf } from "../base/lists.js";
import { Random } from "../base/random.js";
import { defaultDevice, type EngineChoice } from "../engines/choose.js";
import { requireMemory } from "../engines/memory.js";
import { openSession, type Session } from "../engines/session.js";
import { add, elementCount, inputsOf, mapValues, named, rootsOf, total, variablesOf } from "../graph/ir/index.js";
import type { Program, Variable } from "../graph/ir/index.js";
import { onAverages } from "../graph/passes/average.js";
import { freeze } from "../graph/passes/freeze.js";
import { trainingPrograms } from "../graph/passes/training-step.js";
import type { CompiledDetector, Deployment } from "../language/elaborate/detector.js";
import type { TrainingPlan } from "../language/plan.js";
import { enlarge } from "../models/enlarge.js";
import { footageOf, modelFacts } from "../models/model-facts.js";
import { checkpointPath, loadCheckpoint } from "../models/runs/checkpoint.js";
import type { Run } from "../models/runs/run.js";
import type { Model } from "../vision/model.js";
import { formatSize, type Size } from "../vision/size.js";
import { searchEnlarged, windowFor } from "../vision/whole.js";
import { truthCapacity } from "./loading/batches.js";
import { samplesPerEpoch } from "./loading/epochs.js";
import { openLoader, type Loader } from "./loading/loader.js";
import type { Trainer } from "./loop.js";
import { rateAt } from "./schedule.js";
import { rateFeed, stepFeeds } from "./step-feeds.js";
import type { TrainingData } from "./training-data.js";
import { validation } from "./validation.js";

/** Each takes time to compile, and memory. Val's rarer sizes are tiled. */
const MOST_WINDOWS = 3;

export interface OpenEngine {
  /** With a detecting program for each of val's larger windows, named by its size. */
  readonly programs: { step: Program; update?: Program; detect: Program };
  readonly variables: readonly Variable[];
  readonly session: Session;
}

export function stepsPerEpoch(plan: TrainingPlan, { train }: TrainingData): number {
  return samplesPerEpoch(train.images, plan) / plan.batch;
}

/** Selection may drop a NaN, so `total` adds up every box and score ahead of it. */
function detectProgram({ selected, dense }: Deployment): Program {
  return { outputs: { ...selected, total: add(total(dense.boxes), total(dense.scores)) } };
}

/** The deployments on which `eval` will search the commonest of these sizes, by their windows. */
function enlargedFor(detector: CompiledDetector, frames: readonly Size[]): Record<string, Deployment> {
  const windows = frames.flatMap((frame) => windowFor(frame, detector.size) ?? []);
  const commonest = [...groupBy(windows, formatSize)].sort(([, a], [, b]) => b.length - a.length);
  return Object.fromEntries(
    commonest.slice(0, MOST_WINDOWS).flatMap(([name, [size]]) => {
      const larger = enlarge(detector, {}, size!);
      return larger ? [[name, larger] as const] : [];
    }),
  );
}

/** Noise has more contrast than any footage, so what overflows on a frame overflows on this. */
async function givesNumbers({ programs, session }: OpenEngine): Promise<boolean> {
  const [{ shape }, random] = [inputsOf(rootsOf(programs.detect))[0]!, new Random(0, "probe")];
  const data = new Float32Array(elementCount(shape)).map(() => random.next());
  return Number.isFinite(named(await session.run("detect", { image: { shape, data } }), "total").data[0]);
}

export async function openEngine(
  detector: CompiledDetector,
  plan: TrainingPlan,
  data: TrainingData,
  {
    engine,
    device = defaultDevice(),
    gentle,
    log,
  }: Partial<EngineChoice> & { gentle?: boolean; log?: (line: string) => void },
): Promise<OpenEngine> {
  const terms = detector.losses({ truthCapacity: truthCapacity(data.train.images, plan.augment) });
  const losses = gentle ? freeze(terms, ({ role }) => role === "statistic") : terms;
  const training = trainingPrograms(losses, plan.optimizer, plan.accumulate, plan.average);
  const trained = variablesOf(Object.values<Program>(training).flatMap(rootsOf));
  const detecting = { detect: detector.deployment(), ...enlargedFor(detector, data.val?.images ?? []) };
  const programs = {
    ...training,
    ...mapValues(detecting, (each) => onAverages(detectProgram(each), trained)),
  } as OpenEngine["programs"];
  const variables = variablesOf(Object.values<Program>(programs).flatMap(rootsOf));
  if (device === "cpu") {
    const windows = plan.batch / plan.accumulate;
    const inParts = windows > 1 ? `take the batch in parts with --set train.accumulate=${plan.batch}, or ` : "";
    const [step, input] = [`${windows} windows of ${formatSize(plan.window)}`, formatSize(detector.size)];
    requireMemory(programs.step, `a step on ${step}`, `${inParts}lower train.crop`);
    requireMemory(programs.detect, `an input of ${input}`, "lower --size: larger frames are searched in tiles");
  }
  return { programs, variables, session: await openSession<string>(programs, { engine, device }, log) };
}

/** Queues a step's parts and its update. The loader gives one part at a time. */
function stepStarter(
  { programs, session }: OpenEngine,
  loader: Loader,
  parts: number,
  seed: number,
): Trainer["startStep"] {
  const feedsAt = stepFeeds(programs.step, seed);
  return async (step, rate) => {
    // All parts are loaded first, so that a bad image cannot leave half a step in the engine.
    const batches: HostTensors[] = [];
    while (batches.length < parts) batches.push(await loader.next());
    const calls = batches.map((batch, part) =>
      session.run("step", { ...batch, ...feedsAt(step * parts + part, rate) }),
    );
    if (programs.update) calls.push(session.run("update", rateFeed(rate)));
    // A failure is met when the step is awaited, unless an earlier one ends the run first.
    for (const call of calls) call.catch(() => {});
    return async () => {
      const results = (await Promise.all(calls)).slice(0, parts);
      const sumOfParts = (term: string) => sumOf(results, (terms) => Number(named(terms, term).data[0]));
      return mapValues(programs.step.outputs, (_, term) => sumOfParts(term) / parts);
    };
  };
}

/** The caller closes the trainer's loader. */
export async function makeTrainer(
  run: Run,
  plan: TrainingPlan,
  data: TrainingData,
  engine: OpenEngine,
): Promise<Trainer & { loader: Loader }> {
  const { programs, variables, session } = engine;
  const { folder, detector, settings } = run;
  const { state, step, seconds } = await loadCheckpoint(folder, "last", variables);
  await session.writeState(state);
  const best = existsSync(checkpointPath(folder, "best")) ? await loadCheckpoint(folder, "best", []) : undefined;

  const { val } = data;
  const deployment = detector.deployment();
  const runners = mapValues<Program, Model["run"]>(programs, (_, name) => (image) => session.run(name, { image }));
  const tiled = { ...modelFacts(detector, deployment), past: footageOf(detector, settings).past, run: runners.detect! };
  const model: Model = {
    ...tiled,
    // The next frame is made ready while the engine works.
    overlap: 1,
    search: (own, stack) => searchEnlarged(own, stack, (size) => runners[formatSize(size)]),
  };
  const { falseAlarms, flutter } = settings;
  const wishes = { isAuto: deployment.rule.isAuto ?? false, falseAlarms, flutter };
  const epoch = stepsPerEpoch(plan, data);
  const { channels, scaling, past } = detector;
  const part = { ...plan, batch: plan.batch / plan.accumulate };
  const source = { images: data.train.images, plan: part, channels, scaling, past, seed: settings.seed };
  const loader = openLoader(source, step * plan.accumulate);
  return {
    run,
    session,
    start: { step, seconds, bestAp50: best?.ap50 },
    givesNumbers: () => givesNumbers(engine),
    rateAt: (done) => rateAt(plan, epoch, done),
    startStep: stepStarter(engine, loader, plan.accumulate, settings.seed),
    scoring: val && validation(model, val, plan.batch * plan.window.width * plan.window.height, wishes),
    loader,
  };
}
