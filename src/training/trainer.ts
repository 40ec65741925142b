/** Puts a run's parts together: graphs, engine, first weights and loader. */
import { existsSync } from "node:fs";
import type { HostTensors } from "../base/host-tensor.js";
import type { EngineChoice } from "../engines/choose.js";
import { requireMemory } from "../engines/memory.js";
import { openSession, type Session } from "../engines/session.js";
import { mapValues, named, rootsOf, variablesOf, type Program, type Variable } from "../graph/ir/index.js";
import { trainingPrograms } from "../graph/passes/training-step.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import type { TrainingPlan } from "../language/plan.js";
import { modelFacts } from "../models/model-facts.js";
import { checkpointPath, loadCheckpoint } from "../models/runs/checkpoint.js";
import type { Run } from "../models/runs/run.js";
import { scoreSplit } from "../scoring/evaluate.js";
import { formatSize, type Size } from "../vision/size.js";
import { truthCapacity } from "./loading/batches.js";
import { samplesPerEpoch } from "./loading/epochs.js";
import { openLoader, type Loader } from "./loading/loader.js";
import type { Trainer } from "./loop.js";
import { rateAt } from "./schedule.js";
import { rateFeed, stepFeeds } from "./step-feeds.js";

import type { TrainingData } from "./training-data.js";

/** A forward pass costs about a third of a training step, pixel for pixel. */
const FORWARD_SHARE = 1 / 3;

export interface OpenEngine {
  readonly programs: { step: Program; update?: Program; detect: Program };
  readonly variables: readonly Variable[];
  readonly session: Session;
}

export function stepsPerEpoch(plan: TrainingPlan, { train }: TrainingData): number {
  return samplesPerEpoch(train.images, plan) / plan.batch;
}

export async function openEngine(
  detector: CompiledDetector,
  plan: TrainingPlan,
  data: TrainingData,
  choice: EngineChoice,
): Promise<OpenEngine> {
  const losses = detector.losses({ truthCapacity: truthCapacity(data.train.images, plan.augment) });
  const programs = {
    ...trainingPrograms(losses, plan.optimizer, plan.accumulate),
    detect: { outputs: detector.deployment().selected },
  };
  const variables = variablesOf(Object.values<Program>(programs).flatMap(rootsOf));
  if (choice.device === "cpu") {
    const windows = plan.batch / plan.accumulate;
    const inParts = windows > 1 ? `take the batch in parts with --set train.accumulate=${plan.batch}, or ` : "";
    requireMemory(
      programs.step,
      `a step on ${windows} windows of ${formatSize(plan.window)}`,
      `${inParts}lower train.crop`,
    );
    requireMemory(
      programs.detect,
      `an input of ${formatSize(detector.size)}`,
      "lower --size: larger frames are searched in tiles",
    );
  }
  return { programs, variables, session: await openSession<string>(programs, choice) };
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
    const calls: Promise<HostTensors>[] = [];
    const queue = (program: string, feeds: HostTensors) => {
      const call = session.run(program, feeds);
      // Its failure is met when the step is awaited, unless an earlier one ends the run first.
      call.catch(() => {});
      calls.push(call);
    };
    // All parts are loaded first, so that a bad image cannot leave half a step in the engine.
    const batches: HostTensors[] = [];
    while (batches.length < parts) batches.push(await loader.next());
    batches.forEach((batch, part) => queue("step", { ...batch, ...feedsAt(step * parts + part, rate) }));
    if (programs.update) queue("update", rateFeed(rate));
    return async () => {
      const results = (await Promise.all(calls)).slice(0, parts);
      return mapValues(
        programs.step.outputs,
        (_, term) => results.reduce((sum, terms) => sum + Number(named(terms, term).data[0]), 0) / parts,
      );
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
  const model = {
    ...modelFacts(detector, detector.deployment()),
    run: (image: HostTensors[string]) => session.run("detect", { image }),
  };
  const area = ({ width, height }: Size) => width * height;
  const valPixels = val?.images.reduce((sum, image) => sum + Math.max(area(image), area(detector.size)), 0) ?? 0;
  const epoch = stepsPerEpoch(plan, data);
  const loader = openLoader({
    images: data.train.images,
    plan: { ...plan, batch: plan.batch / plan.accumulate },
    channels: detector.channels,
    scaling: detector.scaling,
    seed: settings.seed,
    firstStep: step * plan.accumulate,
  });
  return {
    run,
    session,
    start: { step, seconds, bestAp50: best?.ap50 },
    deployed: variablesOf(rootsOf(programs.detect)).map(({ name }) => name),
    rateAt: (done) => rateAt(plan, epoch, done),
    startStep: stepStarter(engine, loader, plan.accumulate, settings.seed),
    scoring: val && {
      score: (onImage) => scoreSplit(model, val, onImage),
      costInSteps: (FORWARD_SHARE * valPixels) / (plan.batch * area(plan.window)),
    },
    loader,
  };
}
