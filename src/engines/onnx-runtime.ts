/** The one place that loads ONNX Runtime. */
import { availableParallelism, cpus } from "node:os";
import type { InferenceSession, Tensor } from "onnxruntime-node";
import { UserError } from "../base/errors.js";
import type { HostTensor, HostTensors } from "../base/host-tensor.js";
import { mapValues, named } from "../graph/ir/index.js";
import { GPU_PROVIDERS, platformName } from "./providers.js";

const LOG_ERRORS_ONLY = 3;
/** Threads that spin on would keep the cores from the loader or the decoder, which then displace one in mid-layer. */
const BRIEF_SPINNING = { session: { force_spinning_stop: "1", intra_op: { spin_duration_us: "100" } } };

/** A result that stays in the GPU's memory until it is disposed of. It can only be fed to a session. */
export interface OnDevice {
  readonly onDevice: { dispose(): void };
}

export interface OnnxSession<Value = HostTensor> {
  readonly runtimeVersion: string;
  /** Feeds that the model does not take are ignored. */
  run(feeds: Readonly<Record<string, Value>>): Promise<Record<string, Value>>;
  close(): Promise<void>;
}

/** `Value` must allow `OnDevice` where `preferredOutputLocation` keeps a result there. */
export async function openOnnxSession<Value extends HostTensor | OnDevice = HostTensors[string]>(
  model: Uint8Array,
  options: InferenceSession.SessionOptions = {},
): Promise<OnnxSession<Value>> {
  if (!GPU_PROVIDERS[platformName()]) {
    throw new UserError(
      `ONNX Runtime has no build for ${platformName()}, so suavc cannot detect, score or export here`,
      "run it in a Linux container; on Apple silicon, install Node for arm64",
    );
  }
  // Its telemetry is on by default, and reads this when the library loads.
  process.env.ORT_DISABLE_TELEMETRY = "1";
  const ort = await import("onnxruntime-node");
  // Outside a session, it logs only what it also throws.
  ort.env.logLevel = "fatal";
  const session = await ort.InferenceSession.create(model, {
    logSeverityLevel: LOG_ERRORS_ONLY,
    extra: BRIEF_SPINNING,
    // A memory pattern is a second block beside the first call's arena, which doubles the peak; DirectML refuses one.
    enableMemPattern: false,
    // By itself it takes every core of the machine, even where a scheduler has given this process only some.
    ...(availableParallelism() < cpus().length && { intraOpNumThreads: availableParallelism() }),
    ...options,
  });
  function toRuntime(value: HostTensor | OnDevice): Tensor {
    if ("onDevice" in value) return value.onDevice as Tensor;
    const { data, shape } = value;
    return data instanceof Int32Array ? new ort.Tensor("int32", data, shape) : new ort.Tensor("float32", data, shape);
  }
  const fromRuntime = (tensor: Tensor) =>
    (tensor.location === "cpu" ? { shape: tensor.dims, data: tensor.data } : { onDevice: tensor }) as Value;
  return {
    runtimeVersion: ort.env.versions.common,
    async run(feeds) {
      const inputs = Object.fromEntries(session.inputNames.map((name) => [name, toRuntime(named(feeds, name))]));
      return mapValues(await session.run(inputs), fromRuntime);
    },
    close: () => session.release(),
  };
}
