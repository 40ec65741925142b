/** Runs programs with ONNX Runtime. State goes in and comes out as tensors, which on WebGPU stay in its memory. */
import type { HostTensor, HostTensors } from "../../base/host-tensor.js";
import { STATE, UPDATED } from "../../graph/backends/onnx/names.js";
import { mapValues, named } from "../../graph/ir/index.js";
import { openOnnxSession, type OnDevice, type OnnxSession } from "../onnx-runtime.js";
import type { Device, Lowered, OnnxProgram, Runner } from "../protocol.js";
import { openOnDevice, type Provider } from "../providers.js";

type Value = HostTensor | OnDevice;
type OnnxLowered = Extract<Lowered, { engine: "onnx" }>;

const stateNamed = (values: Record<string, Value>) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [STATE + name, value]));

async function openOn(provider: Provider, place: string, { programs, copying }: OnnxLowered): Promise<Runner> {
  // The binding keeps no other provider's results on the device.
  const staysOnDevice = provider === "webgpu";
  const open = ({ model, updates }: OnnxProgram) =>
    openOnnxSession<Value>(model, {
      executionProviders: [provider],
      ...(staysOnDevice && {
        preferredOutputLocation: Object.fromEntries(updates.map((name) => [UPDATED + name, "gpu-buffer"] as const)),
      }),
    });
  const sessions: Record<string, OnnxSession<Value>> = {};
  for (const [name, program] of Object.entries(programs)) sessions[name] = await open(program);
  // The binding can neither fill nor read a buffer by itself, so a model that copies the state does both.
  const [upload, download] =
    staysOnDevice && copying ? [await open(copying), await open({ ...copying, updates: [] })] : [];

  const state: Record<string, Value> = {};
  /** Nothing else frees a value on the device, not even the garbage collector. */
  function replace(values: Record<string, Value>): void {
    for (const [name, value] of Object.entries(values)) {
      const old = state[name];
      if (old && "onDevice" in old) old.onDevice.dispose();
      state[name] = value;
    }
  }
  async function call(session: OnnxSession<Value>, feeds: HostTensors) {
    const [outputs, updates]: [HostTensors, Record<string, Value>] = [{}, {}];
    for (const [name, value] of Object.entries(await session.run({ ...feeds, ...stateNamed(state) }))) {
      if (name.startsWith(UPDATED)) updates[name.slice(UPDATED.length)] = value;
      else outputs[name] = value as HostTensor;
    }
    return { outputs, updates };
  }
  return {
    description: `ONNX Runtime ${Object.values(sessions)[0]?.runtimeVersion} on the ${place}`,
    async run(program, feeds) {
      const { outputs, updates } = await call(named(sessions, program), feeds);
      replace(updates);
      return outputs;
    },
    read: async () => (download ? (await call(download, {})).updates : { ...state }) as HostTensors,
    async write(values) {
      // Copies, or one variable that never changes would keep the whole block that they came in.
      replace(mapValues(values, ({ shape, data }) => ({ shape, data: data.slice() })));
      if (upload) replace((await call(upload, {})).updates);
    },
  };
}

export function openOnnx(lowered: OnnxLowered, device: Device): Promise<Runner> {
  return openOnDevice(device, (provider, place) => openOn(provider, place, lowered));
}
