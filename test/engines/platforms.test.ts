/** What suavc does on platforms that these tests only imitate. */
import { readFileSync } from "node:fs";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { enginesFor, remedyFor } from "../../src/engines/choose.js";
import { openOnnxSession } from "../../src/engines/onnx-runtime.js";
import { openSession } from "../../src/engines/session.js";
import { stockInstall } from "../../src/engines/setup/locate.js";
import { requireTools } from "../../src/engines/setup/prerequisites.js";
import { lowerToSavedModel } from "../../src/graph/backends/tensorflow/saved-model.js";
import * as ir from "../../src/graph/ir/index.js";
import { writeAtomically } from "../../src/system/atomic-write.js";
import { weight, withGradients } from "../graph/passes/support.js";
import { bareMachine, pretendSetup, scratchFolder, write } from "./setup/sandbox.js";

vi.mock("node:fs/promises", async (original) => {
  const actual = await original();
  return { ...actual, rename: vi.fn(actual.rename) };
});

function imitate(name) {
  const spies = name
    .split("-")
    .map((value, at) => vi.spyOn(process, ["platform", "arch"][at], "get").mockReturnValue(value));
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
}

test("an engine that cannot load gives way to the other, unless it was named", async () => {
  pretendSetup(join(bareMachine().folder, "cache"), false);
  const [programs, log] = [{ one: { outputs: { y: ir.add(ir.input("x", [1]), 1) } } }, vi.fn()];
  const session = await openSession(programs, { device: "cpu" }, log);
  await session.close();
  expect(session.choice).toEqual({ engine: "onnx", device: "cpu" });
  expect(log).toHaveBeenCalledWith(expect.stringMatching(/tfjs engine cannot start.*onnx engine takes its place/));
  await expect(openSession(programs, { engine: "tfjs", device: "cpu" })).rejects.toThrow("tfjs engine cannot start");
});

test("a Jetson trains on its CPU by default, and no message sends it to a GPU engine", () => {
  bareMachine().program("nvidia-smi", "echo 0, GPU-aa, Orin");
  expect(enginesFor({ engine: "onnx" })[0].device).toBe("gpu");
  imitate("linux-arm64");
  expect(enginesFor({ engine: "onnx" })[0].device).toBe("cpu");
  for (const engine of ["onnx", "tfjs"]) expect(remedyFor({ engine, device: "gpu" })).toMatch(/^pass --device cpu/);
  expect(() => requireTools(true)).toThrow(
    expect.objectContaining({ hint: expect.stringMatching(/^Pass --device cpu/) }),
  );
});

test("a Mac is told what it lacks", async () => {
  imitate("darwin-x64");
  await expect(openOnnxSession(new Uint8Array())).rejects.toThrow("ONNX Runtime has no build for darwin-x64");
  expect(() => requireTools(false)).toThrow("on Linux");
  expect(remedyFor({ engine: "tfjs", device: "cpu" })).toBe("pass --engine onnx");
});

test("on Windows, a stock install's library is on the engine's PATH", () => {
  const folder = scratchFolder();
  const packageDir = join(folder, "node_modules/@tensorflow/tfjs-node-gpu");
  for (const file of ["lib/napi-v8/tfjs_binding.node", "deps/lib/tensorflow.dll"]) write(join(packageDir, file), "");
  imitate("win32-x64");
  expect(stockInstall(join(folder, "main.js")).env.PATH.split(";")[0]).toBe(join(packageDir, "deps", "lib"));
});

test("on Windows, a file that an antivirus holds for a moment is still replaced", async () => {
  const path = join(scratchFolder(), "last.safetensors");
  imitate("win32-x64");
  const held = Object.assign(new Error("operation not permitted"), { code: "EPERM" });
  rename.mockRejectedValueOnce(held).mockRejectedValueOnce(held);
  await writeAtomically(path, "weights");
  expect(readFileSync(path, "utf8")).toBe("weights");
});

test("for a GPU, TensorFlow gets a grouped convolution whole", () => {
  const y = ir.conv(weight("map", [1, 64, 4, 4]), weight("filter", [64, 4, 3, 3]), { groups: 16 });
  const kernels = (options) => {
    const text = Buffer.from(lowerToSavedModel({ step: { outputs: withGradients({ y }) } }, options)).toString(
      "latin1",
    );
    return new Set(text.match(/(Depthwise)?Conv2\w+?_\d+/g)).size;
  };
  expect([kernels(), kernels({ nativeGroups: true })]).toEqual([6, 3]);
});

test("no npm runs ONNX Runtime's download in a clone", () => {
  // `npm install` may put the mark back. Delete that line of package-lock.json again.
  const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
  expect(packages["node_modules/onnxruntime-node"]).not.toHaveProperty("hasInstallScript");
});
