/** The onnx engine and detection on WebGPU, through a driver that computes on the CPU. */
import { existsSync, readdirSync } from "node:fs";
import { beforeEach, expect, test, vi } from "vitest";
import { openOnnx } from "../../src/engines/host/onnx.js";
import { lower, openSession } from "../../src/engines/session.js";
import { UPDATED } from "../../src/graph/backends/onnx/names.js";
import * as ir from "../../src/graph/ir/index.js";
import { expectAsPyTorch, names, program, torch } from "../graph/ir/operator-program.js";
import {
  BASE_SPECS,
  compareEngines,
  expectAgreement,
  FRAME_SIZE,
  reducedSpec,
  smoothed,
} from "../support/engine-parity.js";
import { tensor } from "../support/numbers.js";
import { jsonLines, workspace } from "../support/workspace.js";

const { at, data, suavc } = await workspace(FRAME_SIZE);
const DRIVER = (process.env.VK_DRIVER_FILES ??= "/usr/lib/chromium/vk_swiftshader_icd.json");
const [cpu, gpu] = ["cpu", "gpu"].map((device) => ({ engine: "onnx", device }));

beforeEach((context) => {
  if (!existsSync(DRIVER)) context.skip("no software Vulkan driver: install Debian's chromium-common and libvulkan1");
});

test("every operator has PyTorch's value and gradients", async (context) => {
  const session = await openSession({ program }, gpu);
  context.onTestFinished(session.close);
  expect(session.description).toMatch(/WebGPU|CUDA/);
  await session.writeState(torch);
  const results = await session.run("program", torch);
  for (const name of names) expectAsPyTorch(name, results);
});

test.for(BASE_SPECS)("%s has the CPU's losses and gradients", { timeout: 300_000 }, async (spec) => {
  const { distances } = await compareEngines(smoothed(reducedSpec(spec, "96x96", true)), data, 1, cpu, gpu);
  expectAgreement(distances, 1e-3);
});

test("the state stays on the device from step to step, and comes back when it is read", async (context) => {
  const count = ir.variable({ name: "count", shape: [3], role: "weight", initial: { kind: "constant", value: 0 } });
  const step = { outputs: { sum: ir.total(count) }, updates: { count: ir.add(count, ir.input("by", [3])) } };
  const runner = await openOnnx(lower({ step }, gpu).lowered, "gpu");
  await runner.write({ count: tensor([1, 2, 3]) });
  const run = vi.spyOn((await import("onnxruntime-node")).InferenceSession.prototype, "run");
  context.onTestFinished(() => run.mockRestore());
  const sums = [];
  for (const by of [10, 100]) sums.push((await runner.run("step", { by: tensor([by, 0, 0]) })).sum.data[0]);
  const onHost = (tensors) => Object.keys(tensors).filter((name) => tensors[name].location === "cpu");
  // The first step's state has been freed.
  expect(run.mock.settledResults.map(({ value }) => value[`${UPDATED}count`].location)).toEqual(["none", "gpu-buffer"]);
  expect(run.mock.calls.map(([feeds]) => onHost(feeds))).toEqual([["by"], ["by"]]);
  expect(run.mock.settledResults.map(({ value }) => onHost(value))).toEqual([["sum"], ["sum"]]);
  expect(sums).toEqual([6, 16]);
  expect([...(await runner.read()).count.data]).toEqual([111, 2, 3]);
});

test("detect finds on it what it finds on the CPU", async () => {
  const [frame] = readdirSync(at("data", "val"));
  const best = async (device) => {
    const args = ["detect", "suavc/thermal", at("data", "val", frame), "--threshold", "0", "--device", device];
    return jsonLines((await suavc(args)).stdout)[0].detections[0];
  };
  const { box, score } = await best("cpu");
  expect(await best("gpu")).toMatchObject({
    score: expect.closeTo(score, 4),
    box: box.map((edge) => expect.closeTo(edge, 2)),
  });
});
