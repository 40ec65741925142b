/** Runs programs with ONNX Runtime. State goes in and comes out as tensors, and is kept here. */
import { STATE, UPDATED } from "../../backends/onnx/names.js";
import { messageOf } from "../../errors.js";
import { named, type HostTensors } from "../../ir/index.js";
import { openOnnxSession, type OnnxSession } from "../onnx-runtime.js";
import type { Device, Lowered, Runner } from "../protocol.js";

const PLACES = { cpu: "CPU", cuda: "GPU (CUDA)", dml: "GPU (DirectML)", webgpu: "GPU (WebGPU)" };
type Provider = keyof typeof PLACES;

const GPU_PROVIDERS: Partial<Record<NodeJS.Platform, Provider[]>> = {
  linux: ["cuda", "webgpu"],
  win32: ["dml", "webgpu"],
};

function renamed(tensors: HostTensors, rename: (name: string) => string): HostTensors {
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [rename(name), tensor]));
}

async function openOn(provider: Provider, models: Record<string, Uint8Array>): Promise<Runner> {
  const sessions: Record<string, OnnxSession> = {};
  for (const [name, model] of Object.entries(models)) {
    // Threads that spin between steps would starve the image loader.
    const extra = { session: { force_spinning_stop: "1" } };
    // DirectML refuses memory patterns.
    sessions[name] = await openOnnxSession(model, {
      executionProviders: [provider],
      enableMemPattern: provider !== "dml",
      extra,
    });
  }
  let state: HostTensors = {};
  return {
    description: `ONNX Runtime ${Object.values(sessions)[0]?.runtimeVersion} on the ${PLACES[provider]}`,
    async run(program, feeds) {
      const outputs: HostTensors = {};
      for (const [name, value] of Object.entries(await named(sessions, program).run({ ...feeds, ...state }))) {
        if (name.startsWith(UPDATED)) state[STATE + name.slice(UPDATED.length)] = value;
        else outputs[name] = value;
      }
      return outputs;
    },
    read: () => renamed(state, (name) => name.slice(STATE.length)),
    write(values) {
      state = renamed(values, (name) => STATE + name);
    },
  };
}

export async function openOnnx({ models }: Extract<Lowered, { engine: "onnx" }>, device: Device): Promise<Runner> {
  if (device === "cpu") return openOn("cpu", models);
  const refusals: string[] = [];
  // One provider at a time: given a list, the runtime drops those that fail and carries on.
  for (const provider of GPU_PROVIDERS[process.platform] ?? ["webgpu"]) {
    try {
      return await openOn(provider, models);
    } catch (error) {
      refusals.push(`  ${provider}: ${messageOf(error).trim()}`);
    }
  }
  throw new Error(`ONNX Runtime found no GPU that it can use:\n${refusals.join("\n")}`);
}
