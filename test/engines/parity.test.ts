import { existsSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { compareEngines, SHIPPED_SPECS } from "../support/engine-parity.js";
import { needEngine } from "../support/engines.js";
import { workspace } from "../support/workspace.js";

const { data } = await workspace();
const SOFTWARE_DRIVER = process.env.VK_DRIVER_FILES ?? "/usr/lib/chromium/vk_swiftshader_icd.json";

function expectAgreement(distances) {
  for (const { loss, gradient } of distances) {
    expect(loss).toBeLessThan(1e-4);
    expect(gradient).toBeLessThan(1e-2);
  }
}

test.for(SHIPPED_SPECS)(
  "both engines give %s the same losses and gradients, five steps running",
  async (spec, context) => {
    needEngine(context, "tfjs");
    const { distances } = await compareEngines(
      spec,
      data,
      5,
      { engine: "tfjs", device: "cpu" },
      { engine: "onnx", device: "cpu" },
    );
    expect(distances).toHaveLength(5);
    expectAgreement(distances);
  },
);

test("a training step on WebGPU gives the CPU's losses and gradients", async (context) => {
  if (!existsSync(SOFTWARE_DRIVER))
    context.skip("no software Vulkan driver: install Debian's chromium-common and libvulkan1");
  vi.stubEnv("VK_DRIVER_FILES", SOFTWARE_DRIVER);
  context.onTestFinished(() => void vi.unstubAllEnvs());
  const [cpu, gpu] = ["cpu", "gpu"].map((device) => ({ engine: "onnx", device }));
  const { distances, descriptions } = await compareEngines("scout.suav", data, 2, cpu, gpu, "64x64");
  expect(descriptions[1]).toMatch(/WebGPU|CUDA/);
  expectAgreement(distances);
});
