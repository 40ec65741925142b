import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { checkpointOf, jsonLines, MAIN, metricsOf, SCOUT, TINY_FLAGS, workspace } from "../support/workspace.js";

const { at, data, suavc } = await workspace();

async function json(...args) {
  const { status, stdout, stderr } = await suavc([...args, "--json"]);
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

describe("from a spec to detections, in a folder of the user's", () => {
  test("build reports the network and writes the module", async () => {
    const built = await json("build", "specs/fusion.suav");
    expect(built).toMatchObject({ anchors: 15_360, parameters: { backbone: 23_508_032 } });
    const { total, ...layers } = built.parameters;
    expect(Object.values(layers).reduce((sum, count) => sum + count)).toBe(total);
    expect(existsSync(at("compiled", "fusion", "detector.ts"))).toBe(true);
  });

  test("a bare train takes the spec built last, on synthetic data, and names its engine first", async () => {
    await json("build", "specs/scout.suav", "--set", "train.batch=2");
    const { status, stderr } = await suavc(["train", "--steps", "5"]);
    expect(status, stderr).toBe(0);
    expect(stderr).toMatch(/^engine (onnx|tfjs), device cpu.*SYNTHETIC.*2 windows/s);
    expect(metricsOf(at("runs", "scout")).map(({ step }) => step)).toEqual([1, 2, 3, 4, 5]);
  });

  test("a second run gets a folder of its own", async () => {
    expect((await json("train", "--data", data, "--steps", "1")).run).toMatch(/scout-2$/);
  });

  test("export, eval and detect name the checkpoint, and say that the model saw only synthetic data", async () => {
    const outputs = [];
    for (const args of [
      ["export", "runs/scout", "-o", "scout.onnx"],
      ["eval", "scout.onnx", "--data", data],
      ["eval", "runs/scout", "--data", data],
      ["detect", "scout.onnx", at("data", "val"), "--threshold", "0", "--pictures", "drawn"],
    ]) {
      const { status, stdout, stderr } = await suavc([...args, "--json"]);
      expect(status, stderr).toBe(0);
      expect(stderr).toMatch(/the last checkpoint, from step 5.*only SYNTHETIC data/s);
      outputs.push(jsonLines(stdout));
    }
    const [, [ofFile], [ofRun], frames] = outputs;
    expect(ofFile).toEqual(ofRun);
    expect(Object.keys(ofFile)).toEqual(
      expect.arrayContaining(["ap", "ap50", "ap70", "ap75", "precision", "recall", "misses"]),
    );
    expect(frames).toHaveLength(6);
    expect(frames[0]).toMatchObject({ source: expect.stringContaining("val"), frame: 0 });
    expect(frames[0].detections[0]).toEqual({
      box: new Array(4).fill(expect.any(Number)),
      score: expect.any(Number),
      class: "drone",
    });
    expect(readdirSync(at("drawn"))).toHaveLength(6);
  });

  test("detect goes on past a broken image, and then fails", async () => {
    writeFileSync(at("broken.png"), "no image");
    const { status, stdout, stderr } = await suavc(["detect", "scout.onnx", "broken.png", at("data", "val")]);
    expect([status, jsonLines(stdout).length]).toEqual([1, 6]);
    expect(stderr).toMatch("broken.png");
  });

  test("the labels themselves score an AP of 1", async () => {
    const { annotations } = JSON.parse(readFileSync(at("data", "val.json"), "utf8"));
    writeFileSync(at("perfect.json"), JSON.stringify(annotations.map((box) => ({ ...box, score: 0.9 }))));
    expect(await json("eval", "--predictions", "perfect.json", "--data", data)).toMatchObject({
      ap: expect.closeTo(1, 9),
      misses: 0,
    });
  });

  test("demo does all of it", async () => {
    const { status, stderr } = await suavc(["demo", "--time", "1s"]);
    expect(status, stderr).toBe(0);
    expect(readdirSync(at("runs", "demo", "pictures"))).toHaveLength(12);
  });
});

test("only an unmodified shipped spec falls back on synthetic data", async () => {
  await json("init", "starter");
  copyFileSync(SCOUT, at("copy.suav"));
  writeFileSync(
    at("child.suav"),
    'from "suavc/scout" import Scout\ndetector Mine extends Scout { override train.batch = 2 }',
  );
  for (const spec of ["starter.suav", "copy.suav", "child.suav"]) {
    const { status, stderr } = await suavc(["train", spec, "--steps", "1"]);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/has no data to train on.*--data/s)]);
  }
  expect((await suavc(["init", "starter"])).stderr).toMatch("already exists");
});

test("a fault in a spec gives status 1 and diagnostics, and no stack trace", async () => {
  writeFileSync(at("typo.suav"), readFileSync(SCOUT, "utf8").replace("schedule =", "shedule ="));
  const { status, stdout, stderr } = await suavc(["check", "typo.suav", "--json"]);
  expect(status).toBe(1);
  expect(JSON.parse(stdout).diagnostics).toMatchObject([{ severity: "error", line: expect.any(Number) }]);
  expect(stderr).toMatch("`schedule`");
  expect(stderr).not.toMatch(/\n\s+at /);
});

test.for([
  [["trian"]],
  [["build"]],
  [["train", SCOUT, "--time", "45"]],
  [["train", SCOUT, "--time", "1m", "--steps", "5"]],
  [["train", SCOUT, "--engine", "torch"]],
  [["train", SCOUT, "--resume", "runs/scout"]],
  [["check", SCOUT, "--size", "320"]],
  [["check", SCOUT, "--set", "batch"]],
  [["eval", "--data", "data"]],
  [["detect", "scout.onnx", "data", "--threshold", "60"]],
])("a wrong call gives status 2: %j", async ([args]) => {
  expect((await suavc(args)).status).toBe(2);
});

describe("a GPU that cannot be had is an error with its cause", () => {
  const NO_VULKAN = { VK_DRIVER_FILES: at("no driver.json") };

  test("when it is asked for", async () => {
    const { status, stderr } = await suavc(
      ["train", SCOUT, "--data", data, "--device", "gpu", "--engine", "onnx", "-o", "gpu"],
      NO_VULKAN,
    );
    expect([status, stderr]).toEqual([1, expect.stringMatching(/cannot start on the GPU.*webgpu: .*--device cpu/s)]);
    expect(existsSync(at("gpu"))).toBe(false);
  });

  test("when an NVIDIA card is listed", async () => {
    mkdirSync(at("bin"));
    writeFileSync(at("bin", "nvidia-smi"), '#!/bin/sh\necho "7, GPU-1, Mock card"\n');
    chmodSync(at("bin", "nvidia-smi"), 0o755);
    const env = { ...NO_VULKAN, PATH: at("bin") + delimiter + process.env.PATH, CUDA_VISIBLE_DEVICES: "7" };
    const { status, stderr } = await suavc(["train", SCOUT, "--data", data, "--steps", "1"], env);
    expect([status, stderr]).toEqual([1, expect.stringMatching(/cannot start on the GPU.*suavc setup/s)]);
  });
});

test.for([
  ["SIGINT", 130],
  ["SIGHUP", 129],
])("%s saves the run, though it reaches the engine too and the log's reader has gone", async ([signal, status]) => {
  const run = at(signal);
  const child = spawn(
    process.execPath,
    [MAIN, "train", SCOUT, "--data", data, "-o", run, "--steps", "99999999", ...TINY_FLAGS],
    { detached: true },
  );
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  await vi.waitUntil(() => /will take [\d.]+ days; --time/.test(stderr), { timeout: 60_000 });
  child.stderr.destroy();
  process.kill(-child.pid, signal);
  expect(await once(child, "close")).toEqual([status, null]);
  expect(Number(checkpointOf(run).metadata.step)).toBe(metricsOf(run).length);
});
