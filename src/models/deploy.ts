/** A run's weights in its deployment graph. */
import { LRUCache } from "lru-cache";
import { UserError } from "../base/errors.js";
import type { HostTensors } from "../base/host-tensor.js";
import { requireMemory } from "../engines/memory.js";
import type { Device } from "../engines/protocol.js";
import { lowerToOnnx } from "../graph/backends/onnx/model.js";
import { variablesOf, type Program, type Tensor } from "../graph/ir/index.js";
import { optimize } from "../graph/passes/optimize.js";
import type { Deployment, DeploymentOptions } from "../language/elaborate/detector.js";
import { withOperatingPoint } from "../scoring/operating-point.js";
import { formatSize, type Size } from "../vision/size.js";
import { enlarge } from "./enlarge.js";
import {
  encodeMetadata,
  footageOf,
  modelFacts,
  type ModelFacts,
  type Precision,
  type Provenance,
} from "./model-facts.js";
import type { Network } from "./network.js";
import { withOptions, type OperatingOptions } from "./operating.js";
import {
  loadCheckpoint,
  loadFailure,
  locateCheckpoint,
  type Checkpoint,
  type CheckpointName,
} from "./runs/checkpoint.js";
import { openRun, type RunSettings } from "./runs/run.js";

export interface RunOptions extends Omit<DeploymentOptions, "thresholds">, OperatingOptions {
  /** "last" by default: "best" was picked on the val split, which flatters its score there. */
  readonly checkpoint?: CheckpointName;
}

/** The graph and weights as the spec wrote them; only `encodeModel` optimises. */
export interface DeployedRun {
  /** Where ONNX Runtime will run it. Without one, it keeps the operators for which runtimes have kernels of their own. */
  readonly tunedFor?: Device;
  readonly deployment: Deployment;
  readonly weights: HostTensors;
  readonly facts: ModelFacts;
  readonly provenance: Provenance;
  /** As `enlarge`. */
  readonly enlarged: (size: Size) => Deployment | undefined;
}

async function hasFinished(folder: string, { length }: RunSettings, known?: Checkpoint): Promise<boolean> {
  const last = known ?? (await loadCheckpoint(folder, "last", []).catch(() => undefined));
  return last !== undefined && ("steps" in length ? last.step >= length.steps : last.seconds >= length.seconds);
}

function untrained(folder: string, step: number, failure?: string): UserError {
  if (failure === undefined)
    return new UserError(`${folder} has saved no training step`, `carry on with: suavc train --resume ${folder}`);
  const earlier = step > 0 ? `; --checkpoint last takes step ${step} all the same` : "";
  return new UserError(`${folder} diverged: ${failure}`, `train it again with a lower rate${earlier}`);
}

/**
 * `path` is a run's folder, or one of its two checkpoints. A run that diverged must have its checkpoint named, and
 * step 0 is refused. With `inspects`, what `--save-every` kept of a diverged run is let through, to see what went wrong.
 */
export async function deployRun(path: string, options: RunOptions, { inspects = false } = {}): Promise<DeployedRun> {
  const { folder, name: named } = locateCheckpoint(path);
  const { detector, settings } = await openRun(folder);
  const checkpoint = options.checkpoint ?? named ?? "last";
  const asWritten = detector.deployment(options);
  requireMemory(
    { outputs: asWritten.selected },
    `an input of ${formatSize(asWritten.size)}`,
    "lower --size or --batch",
  );
  const loaded = await loadCheckpoint(folder, checkpoint, variablesOf(Object.values(asWritten.dense)));
  const [{ state, step, operating }, failure] = [loaded, await loadFailure(folder)];
  const isSound = step > 0 && (failure === undefined || (options.checkpoint ?? named) !== undefined);
  if (!isSound && !(inspects && failure && settings.saveEvery)) throw untrained(folder, step, failure);
  const isFinished = await hasFinished(folder, settings, checkpoint === "last" ? loaded : undefined);
  const status = failure ? "diverged" : isFinished ? "finished" : "unfinished";
  const alarmCurves = operating?.alarmCurves;
  if (settings.falseAlarms !== undefined && !alarmCurves)
    options.log?.(`warning: the run's --false-alarms is not applied, since step ${step} was not scored on whole clips`);
  const shipped = withOperatingPoint(
    { ...modelFacts(detector, asWritten), ...footageOf(detector, settings) },
    operating,
  );
  const facts = withOptions(shipped, alarmCurves, options);
  const { threshold, thresholds } = facts;
  const chosen = operating?.thresholds ? { ...options, threshold, thresholds } : options;
  return {
    deployment: chosen === options ? asWritten : detector.deployment(chosen),
    enlarged: (size) => enlarge(detector, chosen, size),
    weights: state,
    facts,
    provenance: { checkpoint, step, status, synthetic: settings.synthetic, alarmCurves },
  };
}

/** `precision` is only recorded: the program must be in it already. */
export function encodeProgram(run: DeployedRun, program: Program, precision?: Precision): Uint8Array {
  const metadata = encodeMetadata(run.facts, run.provenance, precision);
  return lowerToOnnx(program, { metadata, nativeRoiAlign: !run.tunedFor });
}

export function encodeModel(run: DeployedRun, outputs: Record<string, Tensor>): Uint8Array {
  const program = optimize({ outputs, weights: run.weights }, "deployment");
  return encodeProgram(run, run.tunedFor === "cpu" ? optimize(program, "onnx deployment on a CPU") : program);
}

/** For this machine's ONNX Runtime. A `size` that was asked for is kept, whatever the frame's. */
export async function networkOfRun(
  path: string,
  options: RunOptions & Pick<Network, "device">,
): Promise<Network & { provenance: Provenance }> {
  const run = { ...(await deployRun(path, options, { inspects: true })), tunedFor: options.device ?? "cpu" };
  const known = new LRUCache<string, { bytes?: Uint8Array }, Size>({
    // Each lane asks for the same size.
    max: 1,
    memoMethod(_key, _stale, { context: size }) {
      const larger = run.enlarged(size);
      return { bytes: larger && encodeModel(run, larger.selected) };
    },
  });
  const enlarged = (size: Size) => known.memo(formatSize(size), { context: size }).bytes;
  return { ...run, bytes: encodeModel(run, run.deployment.selected), enlarged: options.size ? undefined : enlarged };
}
