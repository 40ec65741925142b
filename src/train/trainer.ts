/** Puts a run's parts together: graphs, engine, first weights and loader. */
import { existsSync } from "node:fs";
import { truthCapacity } from "../data/batches.js";
import type { Split } from "../data/dataset.js";
import { samplesPerEpoch } from "../data/epochs.js";
import { openLoader } from "../data/loader.js";
import { modelFacts } from "../detect/model-facts.js";
import type { CompiledDetector } from "../elaborate/detector.js";
import type { EngineChoice } from "../engines/choose.js";
import { openSession, type Session } from "../engines/session.js";
import { evaluateModel } from "../evaluate/evaluate.js";
import { rootsOf, variablesOf, type HostTensors, type Program, type Variable } from "../ir/index.js";
import { trainingStep } from "../passes/training-step.js";
import type { Size, TrainingPlan } from "../plan.js";
import { checkpointPath, loadCheckpoint } from "../runs/checkpoint.js";
import type { Run } from "../runs/run.js";
import { initialValues } from "../weights/initial.js";
import { loadPretrained } from "../weights/pretrained.js";
import type { Trainer } from "./loop.js";
import { rateAt } from "./schedule.js";
import { stepFeeds } from "./step-feeds.js";

export type Log = (line: string) => void;

/** A forward pass costs about a third of a training step, pixel for pixel. */
const FORWARD_SHARE = 1 / 3;

export interface TrainingData {
  readonly train: Split;
  readonly val?: Split;
}

export interface OpenEngine {
  readonly programs: Record<"step" | "detect", Program>;
  readonly variables: readonly Variable[];
  readonly session: Session<"step" | "detect">;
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
  const programs = {
    step: trainingStep(detector.losses({ truthCapacity: truthCapacity(data.train.images) }), plan.optimizer),
    detect: { outputs: detector.deployment().selected },
  };
  const variables = variablesOf(Object.values<Program>(programs).flatMap(rootsOf));
  return { programs, variables, session: await openSession(programs, choice) };
}

export async function firstState(
  plan: TrainingPlan,
  variables: readonly Variable[],
  seed: number,
  log: Log,
): Promise<HostTensors> {
  const loaded: HostTensors = {};
  for (const init of plan.init) {
    const { tensors, unused } = await loadPretrained(init, variables, log);
    const source = init.source.kind === "hub" ? init.source.repo : init.source.path;
    log(
      `${init.layer}: ${Object.keys(tensors).length} tensors from ${source}${unused.length > 0 ? `; unused: ${unused.join(", ")}` : ""}`,
    );
    Object.assign(loaded, tensors);
  }
  return {
    ...initialValues(
      variables.filter(({ name }) => !loaded[name]),
      seed,
    ),
    ...loaded,
  };
}

/** The caller closes the trainer's loader. */
export async function makeTrainer(
  run: Run,
  plan: TrainingPlan,
  data: TrainingData,
  { programs, variables, session }: OpenEngine,
): Promise<Trainer> {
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
  return {
    run,
    session,
    start: { step, seconds, bestAp50: best?.ap50 },
    deployed: variablesOf(rootsOf(programs.detect)).map(({ name }) => name),
    rateAt: (done) => rateAt(plan, epoch, done),
    feedsAt: stepFeeds(programs.step, settings.seed),
    scoring: val && {
      score: () => evaluateModel(model, val),
      costInSteps: (FORWARD_SHARE * valPixels) / (plan.batch * area(plan.window)),
    },
    loader: openLoader({
      images: data.train.images,
      plan,
      channels: detector.channels,
      scaling: detector.scaling,
      seed: settings.seed,
      firstStep: step,
    }),
  };
}
