/** Runs programs with ONNX Runtime. State goes in and comes out as tensors, and is kept here. */
import { existsSync } from "node:fs";
import { messageOf } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { STATE, UPDATED } from "../../graph/backends/onnx/names.js";
import { mapValues, named } from "../../graph/ir/index.js";
import { openOnnxSession, type OnnxSession } from "../onnx-runtime.js";
import type { Device, Lowered, Runner } from "../protocol.js";

const PLACES = { cpu: "CPU", cuda: "GPU (CUDA)", dml: "GPU (DirectML)", webgpu: "GPU (WebGPU)" };
type Provider = keyof typeof PLACES;

const GPU_PROVIDERS: Partial<Record<NodeJS.Platform, Provider[]>> = {
  linux: ["cuda", "webgpu"],
  win32: ["dml", "webgpu"],
};

/** The device files of graphics cards in general, of NVIDIA's driver, of a Jetson and of WSL. */
const LINUX_GPU_FILES = ["/dev/dri", "/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/dxg"];

/**
 * WebGPU takes a driver that computes on the CPU when it finds no other, and does not tell. That is
 * allowed only where the user chose the driver.
 */
function placeOf(provider: Provider): string {
  if (provider !== "webgpu" || process.platform !== "linux" || LINUX_GPU_FILES.some(existsSync))
    return PLACES[provider];
  if (process.env.VK_DRIVER_FILES ?? process.env.VK_ICD_FILENAMES) return "CPU (WebGPU on a software Vulkan driver)";
  throw new Error("this machine shows no graphics device");
}

function renamed(tensors: HostTensors, rename: (name: string) => string): HostTensors {
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [rename(name), tensor]));
}

async function openOn(provider: Provider, models: Record<string, Uint8Array>): Promise<Runner> {
  const place = placeOf(provider);
  const sessions: Record<string, OnnxSession> = {};
  // A memory pattern is a second block beside the first call's arena, which doubles the peak; DirectML refuses one.
  const options = { executionProviders: [provider], enableMemPattern: false };
  for (const [name, model] of Object.entries(models)) sessions[name] = await openOnnxSession(model, options);
  let state: HostTensors = {};
  return {
    description: `ONNX Runtime ${Object.values(sessions)[0]?.runtimeVersion} on the ${place}`,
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
      // Copies, or one variable that never changes would keep the whole block that they came in.
      const copies = mapValues(values, ({ shape, data }) => ({ shape, data: data.slice() }));
      state = renamed(copies, (name) => STATE + name);
    },
  };
}

/** The runtime's messages start with a C++ path and signature. */
function causeOf(error: unknown): string {
  const message = messageOf(error).trim();
  if (message.includes("Failed to load shared library"))
    return "its provider, or the CUDA that it needs, is not installed";
  return message.replace(/^.* was false\. /s, "");
}

export async function openOnnx({ models }: Extract<Lowered, { engine: "onnx" }>, device: Device): Promise<Runner> {
  if (device === "cpu") return openOn("cpu", models);
  const refusals: string[] = [];
  // One provider at a time: given a list, the runtime drops those that fail and carries on.
  for (const provider of GPU_PROVIDERS[process.platform] ?? ["webgpu"]) {
    try {
      return await openOn(provider, models);
    } catch (error) {
      refusals.push(`  ${provider}: ${causeOf(error)}`);
    }
  }
  throw new Error(`ONNX Runtime found no GPU that it can use:\n${refusals.join("\n")}`);
}
