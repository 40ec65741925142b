/** Which engine runs, and where. */
import { UserError } from "../base/errors.js";
import type { Device } from "./protocol.js";
import { reachesGpus } from "./providers.js";
import { nvidiaGpus } from "./setup/gpu.js";
import { locateTfjs } from "./setup/locate.js";
import { setupSupports } from "./setup/prerequisites.js";

export type EngineName = "tfjs" | "onnx";

export interface EngineChoice {
  readonly engine: EngineName;
  readonly device: Device;
}

/** The GPU whenever there is an NVIDIA card that an engine can reach. */
export const defaultDevice = (): Device => (reachesGpus() && nvidiaGpus().length > 0 ? "gpu" : "cpu");

/** Those to try, in order: the one that is named, or else tfjs if it is installed, and then onnx. */
export function enginesFor({ engine, device = defaultDevice() }: Partial<EngineChoice>): EngineChoice[] {
  const engines: EngineName[] = engine ? [engine] : locateTfjs() ? ["tfjs", "onnx"] : ["onnx"];
  return engines.map((each) => ({ engine: each, device }));
}

const OR_CPU = "or pass --device cpu";

export function remedyFor({ engine, device }: EngineChoice): string {
  if (device === "cpu" && engine === "onnx") return "run `suavc doctor`";
  if (device === "cpu")
    return `${setupSupports({ cuda: false }) ? "run `suavc setup` to build the tfjs engine, or " : ""}pass --engine onnx`;
  if (!reachesGpus()) return "pass --device cpu; only an export, in the Python runner, can use this machine's GPU";
  if (engine === "onnx") {
    const orSetup =
      setupSupports({ cuda: true }) && nvidiaGpus().length > 0 ? "; to train, `suavc setup` installs CUDA" : "";
    return `if this machine has a GPU, install its driver (on Linux, with Vulkan)${orSetup}; ${OR_CPU}`;
  }
  if (!setupSupports({ cuda: true }) || nvidiaGpus().length === 0)
    return `the tfjs engine is set up only for NVIDIA cards on Linux; for others pass --engine onnx; ${OR_CPU}`;
  return `run \`suavc setup\` to install TensorFlow with CUDA; ${OR_CPU}`;
}

export function cannotStart(choice: EngineChoice, cause: string): UserError {
  const { engine, device } = choice;
  return new UserError(`the ${engine} engine cannot start on the ${device.toUpperCase()}: ${cause}`, remedyFor(choice));
}
