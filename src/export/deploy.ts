/** A run's weights in its deployment graph. */
import { lowerToOnnx } from "../backends/onnx/model.js";
import { encodeMetadata, modelFacts, type ModelFacts, type Provenance } from "../detect/model-facts.js";
import type { Deployment, DeploymentOptions } from "../elaborate/detector.js";
import { requireMemory } from "../engines/memory.js";
import { variablesOf, type HostTensors, type Tensor } from "../ir/index.js";
import { formatSize } from "../plan.js";
import { loadCheckpoint, locateCheckpoint, type CheckpointName } from "../runs/checkpoint.js";
import { openRun } from "../runs/run.js";

export interface RunOptions extends DeploymentOptions {
  /** "last" by default: "best" was picked on the val split, which flatters its score there. */
  readonly checkpoint?: CheckpointName;
}

export interface DeployedRun {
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
    facts: modelFacts(detector, deployment),
    provenance: { checkpoint, step, synthetic: settings.synthetic },
  };
}

export function encodeModel({ weights, facts, provenance }: DeployedRun, outputs: Record<string, Tensor>): Uint8Array {
  return lowerToOnnx({ outputs }, { weights, metadata: encodeMetadata(facts, provenance) });
}
