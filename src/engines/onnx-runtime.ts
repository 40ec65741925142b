/** The one place that loads ONNX Runtime. */
import type { InferenceSession, Tensor } from "onnxruntime-node";
import type { HostTensor, HostTensors } from "../base/host-tensor.js";
import { mapValues, named } from "../graph/ir/index.js";

const LOG_ERRORS_ONLY = 3;
/** Threads that spin on would keep the cores from the loader or the decoder, which then displace one in mid-layer. */
const BRIEF_SPINNING = { session: { force_spinning_stop: "1", intra_op: { spin_duration_us: "100" } } };

export interface OnnxSession {
  readonly runtimeVersion: string;
  /** Feeds that the model does not take are ignored. */
  run(feeds: HostTensors): Promise<HostTensors>;
  close(): Promise<void>;
}

export async function openOnnxSession(
  model: Uint8Array,
  options: InferenceSession.SessionOptions = {},
): Promise<OnnxSession> {
  // Its telemetry is on by default, and reads this when the library loads.
  process.env.ORT_DISABLE_TELEMETRY = "1";
  const ort = await import("onnxruntime-node");
  const session = await ort.InferenceSession.create(model, {
    logSeverityLevel: LOG_ERRORS_ONLY,
    extra: BRIEF_SPINNING,
    ...options,
  });
  const toRuntime = ({ data, shape }: HostTensor): Tensor =>
    data instanceof Int32Array ? new ort.Tensor("int32", data, shape) : new ort.Tensor("float32", data, shape);
  return {
    runtimeVersion: ort.env.versions.common,
    async run(feeds) {
      const inputs = Object.fromEntries(session.inputNames.map((name) => [name, toRuntime(named(feeds, name))]));
      return mapValues(await session.run(inputs), ({ data, dims }) => ({
        shape: dims,
        data: data as HostTensor["data"],
      }));
    },
    close: () => session.release(),
  };
}
