/** Which of ONNX Runtime's providers reaches a device. */
import { existsSync } from "node:fs";
import { messageOf } from "../base/errors.js";
import type { Device } from "./protocol.js";

const PLACES = { cpu: "CPU", cuda: "GPU (CUDA)", dml: "GPU (DirectML)", webgpu: "GPU (WebGPU)" };
export type Provider = keyof typeof PLACES;

export const platformName = (): string => `${process.platform}-${process.arch}`;

/** The platforms for which onnxruntime-node has a build, each with its ways to a GPU, the fastest first. */
export const GPU_PROVIDERS: Partial<Record<string, readonly Provider[]>> = {
  "linux-x64": ["cuda", "webgpu"],
  "linux-arm64": [],
  "win32-x64": ["dml", "webgpu"],
  "win32-arm64": ["dml", "webgpu"],
  "darwin-arm64": ["webgpu"],
};

/** Neither engine does on Arm Linux, as on a Jetson. */
export const reachesGpus = (): boolean => Boolean(GPU_PROVIDERS[platformName()]?.length);

/** The device files of graphics cards in general, of NVIDIA's driver and of WSL. */
const LINUX_GPU_FILES = ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"];

/**
 * WebGPU takes a driver that computes on the CPU when it finds no other, and does not tell. That is
 * allowed only where the user chose the driver.
 */
function placeOf(provider: Provider): string {
  if (provider !== "webgpu" || process.platform !== "linux") return PLACES[provider];
  const isChosen = (process.env.VK_DRIVER_FILES ?? process.env.VK_ICD_FILENAMES) !== undefined;
  // A server may have a card, and of Vulkan only Mesa's software driver.
  if (!isChosen) process.env.VK_LOADER_DRIVERS_DISABLE ??= "*lvp*,*swiftshader*";
  if (LINUX_GPU_FILES.some(existsSync)) return PLACES[provider];
  if (isChosen) return "CPU (WebGPU on a software Vulkan driver)";
  throw new Error("this machine shows no graphics device");
}

/** The runtime's messages start with a C++ path and signature. */
function causeOf(error: unknown): string {
  const message = messageOf(error).trim();
  if (message.includes("Failed to load shared library"))
    return "its provider, or the CUDA that it needs, is not installed";
  return message.replace(/^.* was false\. /s, "");
}

/** `place` is such as "GPU (CUDA)". */
export async function openOnDevice<T>(
  device: Device,
  open: (provider: Provider, place: string) => Promise<T>,
): Promise<T> {
  if (device === "cpu") return open("cpu", PLACES.cpu);
  const providers = GPU_PROVIDERS[platformName()] ?? [];
  if (providers.length === 0) throw new Error(`ONNX Runtime for Node reaches no GPU on ${platformName()}`);
  const refusals: string[] = [];
  // One provider at a time: given a list, the runtime drops those that fail and carries on.
  for (const provider of providers) {
    try {
      return await open(provider, placeOf(provider));
    } catch (error) {
      refusals.push(`  ${provider}: ${causeOf(error)}`);
    }
  }
  throw new Error(`ONNX Runtime found no GPU that it can use:\n${refusals.join("\n")}`);
}
