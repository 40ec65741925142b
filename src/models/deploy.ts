/** A run's weights in its deployment graph. */
import type { HostTensors } from "../base/host-tensor.js";
import { requireMemory } from "../engines/memory.js";
import { lowerToOnnx, type ModelOptions } from "../graph/backends/onnx/model.js";
import { variablesOf, type Program, type Tensor } from "../graph/ir/index.js";
import { optimize } from "../graph/passes/optimize.js";
import type { Deployment, DeploymentOptions } from "../language/elaborate/detector.js";
import { formatSize } from "../vision/size.js";
import {
  encodeMetadata,
  footageOf,
  modelFacts,
  type ModelFacts,
  type Precision,
  type Provenance,
} from "./model-facts.js";
import { loadCheckpoint, locateCheckpoint, type CheckpointName } from "./runs/checkpoint.js";
import { openRun } from "./runs/run.js";

export interface RunOptions extends DeploymentOptions {
  /** "last" by default: "best" was picked on the val split, which flatters its score there. */
  readonly checkpoint?: CheckpointName;
}

/** The graph and weights as the spec wrote them; only `encodeModel` optimises. */
export interface DeployedRun extends Pick<ModelOptions, "nativeRoiAlign"> {
  readonly deployment: Deployment;
  readonly weights: HostTensors;
  readonly facts: ModelFacts;
  readonly provenance: Provenance;
}

/** `path` is a run's folder, or one of its two checkpoints. */
export async function deployRun(path: string, options: RunOptions): Promise<DeployedRun> {
  const { folder, name: named } = locateCheckpoint(path);
  const { detector, settings } = await openRun(folder);
  const checkpoint = options.checkpoint ?? named ?? "last";
  const deployment = detector.deployment(options);
  requireMemory(
    { outputs: deployment.selected },
    `an input of ${formatSize(deployment.size)}`,
    "lower --size or --batch",
  );
  const { state, step } = await loadCheckpoint(folder, checkpoint, variablesOf(Object.values(deployment.dense)));
  return {
    deployment,
    weights: state,
    facts: { ...modelFacts(detector, deployment), ...footageOf(detector, settings) },
    provenance: { checkpoint, step, synthetic: settings.synthetic },
  };
}

/** `precision` is only recorded: the program must be in it already. */
export function encodeProgram(run: DeployedRun, program: Program, precision?: Precision): Uint8Array {
  const metadata = encodeMetadata(run.facts, run.provenance, precision);
  return lowerToOnnx(program, { metadata, nativeRoiAlign: run.nativeRoiAlign });
}

export function encodeModel(run: DeployedRun, outputs: Record<string, Tensor>): Uint8Array {
  return encodeProgram(run, optimize({ outputs, weights: run.weights }, "deployment"));
}
