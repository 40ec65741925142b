import { existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { mapValues } from "../../src/graph/ir/index.js";
import { BASE_SPECS, compareEngines, expectAgreement, FRAME_SIZE, reducedSpec } from "../support/engine-parity.js";
import { needEngine } from "../support/engines.js";
import { expectAllBelow } from "../support/numbers.js";
import { workspace } from "../support/workspace.js";

const { data } = await workspace(FRAME_SIZE);
const SOFTWARE_DRIVER = process.env.VK_DRIVER_FILES ?? "/usr/lib/chromium/vk_swiftshader_icd.json";
const [tfjs, onnx] = ["tfjs", "onnx"].map((engine) => ({ engine, device: "cpu" }));

test.for(BASE_SPECS)(
  "both engines give %s the same losses and gradients, five steps running",
  async (spec, context) => {
    needEngine(context, "tfjs");
    const { distances } = await compareEngines(reducedSpec(spec, "128x128", true), data, 5, tfjs, onnx);
    expect(distances).toHaveLength(5);
    expectAgreement(distances);
    // Kinks come and go, but a wrong gradient is wrong at every step in which it is not zero.
    const closest = (_, name) => {
      const apart = distances.map(({ each }) => each[name]).filter(Boolean);
      return apart.length > 0 ? Math.min(...apart) : 0;
    };
    expectAllBelow(mapValues(distances[0].each, closest), 5e-3);
  },
);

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
