/** A model is what it claims, and replaces nothing that is not its own. */
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { buildInto } from "../../src/export/build.js";
import { compile, exportModel, loadDetector, resume, train } from "../../src/index.js";
import { listImages } from "../../src/media/images.js";
import { checkpointOf, SCOUT, TINY, workspace } from "../support/workspace.js";

const { at, data } = await workspace();
const SMALL = "test/fixtures/run-format-1/spec.suav";
const trained = async (name, options = {}, spec = SMALL) =>
  (await train(spec, { engine: "onnx", device: "cpu", data, out: at(name), steps: 3, force: true, ...options })).run;
const exported = (run, name, options = {}) => exportModel(run, at(`${name}.onnx`), { engine: "onnx", ...options });
const run = await trained("run");

async function statusOf(path) {
  const detector = await loadDetector(path);
  await detector.close();
  return detector.status;
}

test("a run that diverges before its first save neither exports nor detects", async () => {
  await expect(trained("steep", { set: ["train.optimizer=sgd(rate: 1e30)"] })).rejects.toThrow("keeps step 0");
  for (const options of [{}, { checkpoint: "last" }])
    await expect(exported(at("steep"), "steep", options)).rejects.toThrow("diverged: training stopped at step");
  await expect(loadDetector(at("steep"))).rejects.toThrow("diverged");
  expect(existsSync(at("steep.onnx"))).toBe(false);
});

test("a run that diverges later exports only by its checkpoint's name, and the file says so", async () => {
  // The term's own gradient drives its logarithm's argument below zero within a few steps.
  const set = [
    "train.schedule=constant()",
    "train.loss.loc=box_loss(deltas[picked], picked) + 20 * log(mean(logits[picked]) + 1)",
  ];
  await expect(trained("late", { set, steps: 500, saveEvery: 1 })).rejects.toThrow("NaN");
  await expect(exported(at("late"), "late")).rejects.toMatchObject({
    hint: expect.stringContaining("--checkpoint last"),
  });
  expect(await statusOf((await exported(at("late"), "late", { checkpoint: "last" })).model)).toBe("diverged");
});

test("weights whose loss is finite, but which overflow when deployed, are never kept", async () => {
  // One step, so that no later loss can give them away.
  const set = [...TINY.set, "train.schedule=constant()", "train.optimizer=adamw(rate: 2e7)"];
  const options = { ...TINY, set, steps: 1, saveEvery: 1 };
  await expect(trained("short", options, SCOUT)).rejects.toThrow("step 1: the model gives NaN, at a rate of 20000000");
  expect(checkpointOf(at("short")).metadata.step).toBe("0");

  const detector = await loadDetector(at("short"));
  await detector.detect((await listImages(at("data", "val")))[0]).finally(() => detector.close());
  expect(detector).toMatchObject({ step: 0, status: "diverged" });
  await expect(exported(at("short"), "short")).rejects.toThrow("diverged");
});

test("a loss that explodes stops the run, though it stays finite", async () => {
  const set = ["train.optimizer=adamw(rate: 1e5)"];
  await expect(trained("huge", { set })).rejects.toThrow(/step 2: the loss term `\w+` is \d{7}/);
});

test("an untrained run is refused, and an unfinished one is flagged until it ends", async () => {
  const part = await trained("part", { steps: 50, signal: AbortSignal.abort() });
  await expect(exported(part, "part")).rejects.toThrow("has saved no training step");
  const stop = new AbortController();
  await resume(part, { engine: "onnx", signal: stop.signal, onProgress: () => stop.abort() });
  expect(await statusOf((await exported(part, "part")).model)).toBe("unfinished");
  await resume(part, { engine: "onnx", steps: 5 });
  expect(await statusOf((await exported(part, "part")).model)).toBe("finished");
});

test.each([
  ["zeroed", (bytes) => bytes.fill(0, bytes.length - 800), "is damaged"],
  ["flipped", (bytes) => bytes.fill(bytes.at(-9) ^ 1, bytes.length - 9, bytes.length - 8), "is damaged"],
  ["cut", (bytes) => bytes.subarray(0, -100), "is truncated"],
])("a %s checkpoint is refused, and the whole one is offered", async (name, damage, problem) => {
  cpSync(run, at(name), { recursive: true });
  writeFileSync(at(name, "last.safetensors"), damage(readFileSync(at(name, "last.safetensors"))));
  const refusal = { message: expect.stringContaining(problem), hint: expect.stringContaining("best.safetensors") };
  await expect(loadDetector(at(name))).rejects.toMatchObject(refusal);
  await expect(resume(at(name), { steps: 9 })).rejects.toMatchObject(refusal);
  await exported(at(name, "best.safetensors"), name);
});

test("a model is replaced only from its own run, wherever that now lies", async () => {
  const twin = await trained("twin");
  const before = readFileSync((await exported(twin, "model")).model);
  await expect(exported(run, "model")).rejects.toThrow("exists, and is not a model of this run");
  expect(readFileSync(at("model.onnx")).equals(before)).toBe(true);
  renameSync(twin, at("moved"));
  await exported(at("moved"), "model", { raw: true });

  writeFileSync(at("foreign.onnx"), "another tool's model");
  await expect(exported(run, "foreign")).rejects.toThrow("exists, and is not");
});

test("build replaces an earlier build, and writes nothing beside a file of the user's", async () => {
  for (const size of [TINY.size, undefined]) await buildInto(at("built"), compile(SMALL, { size }));
  const files = readdirSync(at("built"), { recursive: true }).filter((file) => file.includes("."));
  expect(files).toContain("detector.ts");
  for (const [index, file] of files.entries()) {
    const own = at(`own ${index}`, file);
    mkdirSync(dirname(own), { recursive: true });
    writeFileSync(own, file.endsWith(".svg") ? '<svg xmlns="http://www.w3.org/2000/svg"/>' : "// mine");
    await expect(buildInto(at(`own ${index}`), compile(SMALL))).rejects.toThrow(`${own} exists`);
    expect(readdirSync(dirname(own))).toHaveLength(1);
  }
});
