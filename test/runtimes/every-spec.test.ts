/** Both engines on every shipped spec, and WebGPU. `npm test` has time for only the three base specs, cut short. */
import { existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { compareEngines, expectAgreement, FRAME_SIZE, reducedSpec, SHIPPED_SPECS } from "../support/engine-parity.js";
import { needEngine } from "../support/engines.js";
import { workspace } from "../support/workspace.js";

const { data } = await workspace(FRAME_SIZE);
const SOFTWARE_DRIVER = process.env.VK_DRIVER_FILES ?? "/usr/lib/chromium/vk_swiftshader_icd.json";
const [tfjs, onnx] = ["tfjs", "onnx"].map((engine) => ({ engine, device: "cpu" }));

test.for(SHIPPED_SPECS)("both engines give %s the same losses and gradients", async (spec, context) => {
  needEngine(context, "tfjs");
  const detector = reducedSpec(spec, "128x128", /^(ablations|quick)\//.test(spec));
  expectAgreement((await compareEngines(detector, data, 2, tfjs, onnx)).distances);
});

test("a training step on WebGPU gives the CPU's losses and gradients", async (context) => {
  if (!existsSync(SOFTWARE_DRIVER))
    context.skip("no software Vulkan driver: install Debian's chromium-common and libvulkan1");
  vi.stubEnv("VK_DRIVER_FILES", SOFTWARE_DRIVER);
  context.onTestFinished(() => void vi.unstubAllEnvs());
  const detector = reducedSpec("scout.suav", "64x64", true);
  const { distances, descriptions } = await compareEngines(detector, data, 2, onnx, { ...onnx, device: "gpu" });
  expect(descriptions[1]).toMatch(/WebGPU|CUDA/);
  expectAgreement(distances);
});
