/** Which engine runs, and where. */
import { UserError } from "../base/errors.js";
import type { Device } from "./protocol.js";
import { nvidiaGpus } from "./setup/gpu.js";
import { locateTfjs } from "./setup/locate.js";

export type EngineName = "tfjs" | "onnx";

export interface EngineChoice {
  readonly engine: EngineName;
  readonly device: Device;
}

/** tfjs whenever it is installed; the GPU whenever there is an NVIDIA card. */
export function chooseEngine({ engine, device }: Partial<EngineChoice> = {}): EngineChoice {
  return {
    engine: engine ?? (locateTfjs() ? "tfjs" : "onnx"),
    device: device ?? (nvidiaGpus().length > 0 ? "gpu" : "cpu"),
  };
}

const OR_CPU = "or pass --device cpu";

function remedy({ engine, device }: EngineChoice): string {
  if (device === "cpu" && engine === "onnx") return "run `suavc doctor`";
  if (device === "cpu") return "run `suavc setup` to build the tfjs engine, or pass --engine onnx";
  if (nvidiaGpus().length > 0) return `run \`suavc setup\` to install TensorFlow with CUDA; ${OR_CPU}`;
  if (engine === "onnx") return `if this machine has a GPU, install its driver (on Linux, with Vulkan); ${OR_CPU}`;
  return `the tfjs engine needs an NVIDIA card and its driver; for other cards pass --engine onnx; ${OR_CPU}`;
}

export function cannotStart(choice: EngineChoice, cause: string): UserError {
  return new UserError(
    `the ${choice.engine} engine cannot start on the ${choice.device.toUpperCase()}: ${cause}`,
    remedy(choice),
  );
}
