/** Evaluates a detector for both of its roots, to find every error ahead of any use. */
import * as ir from "../../graph/ir/index.js";
import type { Size } from "../../vision/size.js";
import type { TrainingPlan } from "../plan.js";
import { Report } from "../syntax/diagnostics.js";
import type { FlatDetector } from "./flatten.js";
import { Instance } from "./instance.js";
import type { Modules } from "./modules.js";
import type { Root } from "./run.js";
import type { ValueOf } from "./values.js";
import { checkSameWeights, checkTraining, weightsOf } from "./weights.js";

/** Stand-ins for what only the data, or a setting that failed, would say. */
const TRIAL = { truthCapacity: 2, batch: 2 };
/** Pixels added to each side to see whether the weights follow the size: a cell of the coarsest usual map. */
const GROWTH = 64;

/** All parts are complete only when the report holds no error. */
export interface Examination {
  readonly deployed: Instance;
  /** The instance in which every binding was evaluated. */
  readonly complete: Instance;
  readonly output?: ValueOf<"detections">;
  readonly plan?: Partial<TrainingPlan>;
  readonly losses: Record<string, ir.Tensor>;
}

export const weightsOfOutput = ({ boxes, scores }: ValueOf<"detections">): ir.Variable[] => weightsOf([boxes, scores]);

export function trainingRoot({ batch, accumulate, window }: Partial<TrainingPlan>): Root {
  return { batch: batch && accumulate ? batch / accumulate : TRIAL.batch, size: window, training: TRIAL };
}

export function examine(detector: FlatDetector, modules: Modules, report: Report): Examination {
  const deployed = new Instance(detector, modules, { batch: ir.ANY_BATCH }, report);
  const output = deployed.output();
  if (!detector.top.members.has("train")) {
    deployed.forceEverything();
    return { deployed, complete: deployed, output, losses: {} };
  }
  const plan = deployed.plan();
  const complete = new Instance(detector, modules, trainingRoot(plan), report);
  const losses = complete.losses();
  for (const inTrain of [false, true]) complete.checkRequirements(inTrain);
  complete.forceEverything();
  return { deployed, complete, output, plan, losses };
}

/** For a detector that evaluates without error. */
export function checkWeights({ deployed, output, plan, losses }: Examination, modules: Modules): void {
  const { width, height } = deployed.run.input?.size as Size;
  const weights = weightsOfOutput(output as ValueOf<"detections">);
  // A spec may be tied to one size for other reasons, so errors at this made-up size are dropped.
  const root = { batch: 1, size: { width: width + GROWTH, height: height + GROWTH } };
  const grown = new Instance(deployed.detector, modules, root, new Report()).output();
  if (grown) checkSameWeights(weights, weightsOfOutput(grown), "all", deployed);
  if (plan) checkTraining(weights, losses, plan as TrainingPlan, deployed);
}
