import { beforeEach, expect, test, vi } from "vitest";
import { nvidiaGpus } from "../../../src/engines/setup/gpu.js";
import { bareMachine, NEEDS_LINUX, onLinuxX64 } from "./sandbox.js";

beforeEach((context) => context.skip(!onLinuxX64, NEEDS_LINUX));

test.each([
  [undefined, ["NVIDIA A100", "Tesla T4"]],
  ["", []],
  ["-1", []],
  ["1,0", ["Tesla T4", "NVIDIA A100"]],
  ["1,7,0", ["Tesla T4"]],
  ["GPU-bb", ["Tesla T4"]],
])("CUDA_VISIBLE_DEVICES=%s shows %j", (visible, names) => {
  bareMachine().program("nvidia-smi", String.raw`printf '0, GPU-aa11, NVIDIA A100\r\n1, GPU-bb22, Tesla T4\r\n'`);
  vi.stubEnv("CUDA_VISIBLE_DEVICES", visible);
  expect(nvidiaGpus()).toEqual(names);
});

test("no nvidia-smi, or one without a driver, shows no card", () => {
  const { program } = bareMachine();
  expect(nvidiaGpus()).toEqual([]);
  program("nvidia-smi", "echo no driver; exit 9");
  expect(nvidiaGpus()).toEqual([]);
});
