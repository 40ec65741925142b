import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { encodeSafetensors } from "../../src/models/weights/safetensors.js";
import { codeDigest } from "../../src/training/sweep/inputs.js";
import { sweep } from "../../src/training/sweep/sweep.js";
import { resume, train } from "../../src/training/train.js";
import { checkpointOf, MAIN, metricsOf, SCOUT, TINY, TINY_FLAGS, workspace } from "../support/workspace.js";

const { at, data, suavc } = await workspace();

/** Sweeps scout, and also gives the steps that it took and the lines that it logged. */
async function swept(out, { specs = [SCOUT], set = [], stopAt = Infinity, onStep = () => {}, ...options } = {}) {
  const [taken, lines, interruption] = [[], [], new AbortController()];
  const onProgress = ({ step }) => {
    onStep();
    if (taken.push(step) >= stopAt) interruption.abort();
  };
  const result = await sweep(specs, {
    ...TINY,
    data,
    steps: 4,
    seeds: 1,
    set: [...TINY.set, ...set],
    out: at(out),
    log: (line) => lines.push(line),
    watch: (start) => start({ onProgress, signal: interruption.signal }),
    ...options,
  });
  return { ...result, taken, lines, statuses: result.variants.map(({ runs }) => runs.map(({ status }) => status)) };
}

/** Goes through a sweep without training, for its folders and warnings. */
const rehearsed = (options) => swept("rehearsal", { watch: async () => ({ finished: false }), ...options });
const folderOf = async (options = {}) => (await rehearsed(options)).variants[0].folder;

function child(name, body) {
  writeFileSync(at(name), `from "suavc/scout" import Scout\ndetector Child extends Scout { ${body} }`);
  return at(name);
}

test("an interrupted sweep carries on, repeats nothing, and ends as plain training does", async () => {
  const options = { steps: 16, seeds: 2 };
  const first = await swept("parts", { ...options, stopAt: 22 });
  expect(first).toMatchObject({ complete: false, statuses: [["finished", "waiting"]] });
  const second = await swept("parts", options);
  expect(second).toMatchObject({ complete: true, synthetic: true });
  expect(first.taken.length + second.taken.length).toBe(32);

  const { runs, val } = second.variants[0];
  const plain = await train(SCOUT, { ...TINY, data, steps: 16, seed: 1, out: at("plain") });
  expect(checkpointOf(runs[1].run).tensors).toEqual(checkpointOf(plain.run).tensors);
  expect(plain.val).toMatchObject(runs[1].val);
  expect(runs[0].val.ap50).not.toBe(runs[1].val.ap50);
  expect(val.ap50.mean).toBeCloseTo((runs[0].val.ap50 + runs[1].val.ap50) / 2, 12);

  // One was killed between its last checkpoint and its record; the other's weights were cleared away.
  rmSync(`${runs[1].run}.json`);
  rmSync(runs[0].run, { recursive: true });
  const third = await swept("parts", options);
  expect(third.taken).toEqual([]);
  expect(third.variants[0].val).toEqual(val);
});

test("the command survives a kill", async () => {
  const args = ["sweep", SCOUT, ...TINY_FLAGS, "--data", data, "--steps", "40", "--seeds", "1", "--out", at("killed")];
  // A folder is named after the code too, and the command runs the built code.
  const built = await import("../../dist/src/training/sweep/sweep.js");
  const rehearsal = { ...TINY, data, steps: 40, seeds: 1, out: at("killed"), watch: async () => ({ finished: false }) };
  const run = join((await built.sweep([SCOUT], rehearsal)).variants[0].folder, "seed-0");
  // What a kill before the first step leaves.
  mkdirSync(run);
  writeFileSync(join(run, "last.safetensors.partial"), "");

  const sweeping = spawn(process.execPath, [MAIN, ...args, "--save-every", "2"], { stdio: "ignore" });
  await vi.waitFor(() => expect(metricsOf(run).length).toBeGreaterThan(4), { timeout: 60_000, interval: 5 });
  sweeping.kill("SIGKILL");
  await once(sweeping, "close");

  const { status, stdout, stderr } = await suavc([...args, "--json"]);
  expect([status, JSON.parse(stdout).complete]).toEqual([0, true]);
  expect(stderr).toMatch(/seed-0, from step \d+/);
  expect(metricsOf(run).map(({ step }) => step)).toEqual(Array.from({ length: 40 }, (_, index) => index + 1));
});

test("it goes on past a variant that diverges or cannot start, and tries only the second again", async () => {
  writeFileSync(at("wrong.safetensors"), encodeSafetensors({ other: { shape: [1], data: new Float32Array(1) } }, {}));
  const specs = [
    child("steep.suav", "override train.optimizer = sgd(rate: 1e30)"),
    child("unfit.suav", 'override train.init = [pretrained(neck, source: "wrong.safetensors")]'),
    SCOUT,
  ];
  const first = await swept("faults", { specs });
  expect(first).toMatchObject({ complete: false, statuses: [["diverged"], ["failed"], ["finished"]] });
  expect(first.variants[0].val).toBeNull();
  const second = await swept("faults", { specs });
  expect(second.statuses).toEqual(first.statuses);
  expect(second.lines.filter((line) => line.startsWith("run "))).toEqual(["run 2 of 3: unfit, seed 0"]);
});

test("the command fails when a seed diverges", async () => {
  const steep = ["--set", "train.optimizer=sgd(rate: 1e30)", "--steps", "2", "--seeds", "1"];
  const { status, stdout } = await suavc(["sweep", SCOUT, ...TINY_FLAGS, ...steep, "--data", data, "-o", at("steep")]);
  expect([status, stdout]).toEqual([1, expect.stringContaining("is not comparable")]);
});

test("results are not reused once the code, or the hub's weights, have changed", async (context) => {
  mkdirSync(at("code", "graph"), { recursive: true });
  const codeWith = (text) => (writeFileSync(at("code", "graph", "pass.js"), text), codeDigest(at("code")));
  expect(await codeWith("old")).not.toBe(await codeWith("new"));

  vi.stubEnv("HF_HUB_CACHE", at("hub"));
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  context.onTestFinished(() => vi.unstubAllEnvs());
  const cached = (...parts) => at("hub", "models--some--neck", ...parts);
  for (const folder of ["refs", "snapshots/commit"]) mkdirSync(cached(folder), { recursive: true });
  writeFileSync(cached("refs", "main"), "commit");
  const specs = [child("hub.suav", 'override train.init = [pretrained(neck, source: "some/neck")]')];
  const folderWith = (bytes) => (
    writeFileSync(cached("snapshots/commit/model.safetensors"), bytes),
    folderOf({ specs })
  );
  expect(await folderWith("old")).not.toBe(await folderWith("new"));
});

test("nothing is trained unless every variant is sound", async () => {
  await expect(swept("none", { set: ["train.focus=0.5,nope"] })).rejects.toThrow("nope");
  await expect(swept("none", { set: ["train.focus=0.5,0.5"] })).rejects.toThrow("are the same variant");
  await expect(swept("none", { set: ['classes=["drone"],["a", "b"]'] })).rejects.toThrow('"drone"');
  const absent = child("absent.suav", 'override train.init = [pretrained(neck, source: "absent.safetensors")]');
  await expect(swept("none", { specs: [SCOUT, absent] })).rejects.toThrow("absent.safetensors");
  await expect(swept("none", { set: ["train.crop=8x8"] })).rejects.toThrow(/learn/);
  cpSync(data, at("empty sky"), { recursive: true });
  const labels = JSON.parse(readFileSync(join(data, "val.json"), "utf8"));
  writeFileSync(at("empty sky", "val.json"), JSON.stringify({ ...labels, annotations: [] }));
  await expect(swept("none", { data: at("empty sky") })).rejects.toThrow("has no val split with boxes");
  expect(existsSync(at("none"))).toBe(false);
});

test("an axis is warned of only when two of its values change nothing", async () => {
  const warnings = async (item) => (await rehearsed({ set: [item] })).lines.filter((line) => line.includes("warning"));
  expect(await warnings("train.focus=0.6,0.9")).toEqual([]);
  expect(await warnings("train.focus=0.6,6/10")).toHaveLength(2);
  expect(await warnings("train.focus=0.6")).toHaveLength(1);
});

test("whatever decides a result moves it to another folder, and nothing else does", async () => {
  const copy = at("copy");
  cpSync(data, copy, { recursive: true });
  const folders = [await folderOf()];
  expect(await folderOf({ data: copy, seeds: 2, saveEvery: 1 })).toBe(folders[0]);

  folders.push(await folderOf({ steps: 5 }), await folderOf({ size: { width: 128, height: 64 } }));
  const labels = JSON.parse(readFileSync(join(copy, "val.json"), "utf8"));
  writeFileSync(join(copy, "val.json"), JSON.stringify({ ...labels, annotations: labels.annotations.slice(1) }));
  folders.push(await folderOf({ data: copy }));
  appendFileSync(join(copy, "train", readdirSync(join(copy, "train"))[0]), "x");
  folders.push(await folderOf({ data: copy }));
  for (const [focus, weights] of ["1a", "0a", "0b"]) {
    writeFileSync(at("start.safetensors"), weights);
    const body = `override train.focus = ${focus} override train.init = [pretrained(neck, source: "start.safetensors")]`;
    folders.push(await folderOf({ specs: [child("edited.suav", body)] }));
  }
  expect(new Set(folders).size).toBe(8);
});

test("a spec that is edited during a sweep does not reach it, and data that is edited stops it", async () => {
  const specs = [child("live.suav", "override train.focus = 0.25")];
  const { variants } = await swept("live", { specs, seeds: 2, onStep: () => child("live.suav", "") });
  expect(readFileSync(join(variants[0].runs[1].run, "spec.suav"), "utf8")).toContain("focus = 0.25");

  cpSync(data, at("moving"), { recursive: true });
  const onStep = () => appendFileSync(at("moving", "val", readdirSync(at("moving", "val"))[0]), "x");
  await expect(swept("live", { data: at("moving"), seeds: 2, onStep })).rejects.toThrow("changed during the sweep");
});

test("a run that was given another length by hand is not counted", async () => {
  const { variants } = await swept("longer", { steps: 8, stopAt: 1 });
  await resume(variants[0].runs[0].run, { ...TINY, steps: 9 });
  expect((await swept("longer", { steps: 8 })).variants[0].runs[0].error).toMatch("another length");
});
