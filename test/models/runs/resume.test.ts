import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { synthesize } from "../../../src/data/synth/index.js";
import { exportModel } from "../../../src/export/export.js";
import { loadDetector } from "../../../src/models/open.js";
import { report } from "../../../src/report/report.js";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { deployedWeights } from "../../../src/graph/passes/average.js";
import { resume, train } from "../../../src/training/train.js";
import { checkpointOf, MAIN, metricsOf, SCOUT, TINY, TINY_FLAGS, workspace } from "../../support/workspace.js";

const { at, data, suavc } = await workspace();
const { run: unbroken } = await train(SCOUT, { ...TINY, data, out: at("unbroken"), steps: 40 });
const losses = (run) => metricsOf(run).map(({ step, loss }) => [step, loss]);
const linesLogged = (run) =>
  existsSync(join(run, "metrics.jsonl")) ? readFileSync(join(run, "metrics.jsonl"), "utf8").split("\n").length - 1 : 0;
const edit = (path, change) => writeFileSync(path, change(readFileSync(path, "utf8")));

function copyOfRun(name) {
  cpSync(unbroken, at(name), { recursive: true });
  return at(name);
}

/** Starts the 40 steps, and freezes the process at a moment when `isDue` holds. */
async function frozenWhen(run, saveEvery, isDue) {
  const flags = ["--data", data, "-o", run, "--steps", "40", "--save-every", `${saveEvery}`, ...TINY_FLAGS];
  const child = spawn(process.execPath, [MAIN, "train", SCOUT, ...flags]);
  const check = async () => {
    if (!isDue()) return false;
    child.kill("SIGSTOP");
    await new Promise((stopped) => setTimeout(stopped, 2));
    return isDue() || !child.kill("SIGCONT");
  };
  await vi.waitUntil(check, { timeout: 60_000, interval: 1 });
  return child;
}

test.for([
  ["between saves", 7, (run) => linesLogged(run) >= 10],
  ["during a save", 1, (run) => linesLogged(run) >= 3 && existsSync(join(run, "last.safetensors.partial"))],
])("a run that is killed %s resumes to the same weights, but not while it lives", async ([name, saveEvery, isDue]) => {
  const run = at(name);
  const child = await frozenWhen(run, saveEvery, () => isDue(run));
  await expect(resume(run, TINY)).rejects.toThrow(`process ${child.pid}`);
  child.kill("SIGKILL");
  await once(child, "close");

  expect(Number(checkpointOf(run).metadata.step)).toBeLessThan(40);
  await resume(run, TINY);
  expect(checkpointOf(run).tensors).toEqual(checkpointOf(unbroken).tensors);
  expect(losses(run)).toEqual(losses(unbroken));
  expect(readdirSync(run)).toEqual(readdirSync(unbroken));
});

test("a full disk leaves the last checkpoint whole", async (context) => {
  if (!existsSync("/dev/full")) context.skip("this system has no /dev/full");
  const run = copyOfRun("full disk");
  symlinkSync("/dev/full", join(run, "last.safetensors.partial"));
  await expect(resume(run, { ...TINY, steps: 42 })).rejects.toThrow(/last.safetensors.*no space left/);
  expect(checkpointOf(run)).toEqual(checkpointOf(unbroken));
  expect(await resume(run, TINY)).toMatchObject({ steps: 42, finished: true });
});

test("a changed network is refused, though its weights would fit", async () => {
  const run = copyOfRun("edited");
  edit(join(run, "spec.suav"), (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`);
  expect(await resume(run, TINY)).toMatchObject({ steps: 40 });
  edit(join(run, "spec.suav"), (text) => text.replace("relu", "tanh"));
  await expect(resume(run, TINY)).rejects.toThrow("spec.suav has changed");
});

test("moved data is the same data, and changed data is named", async () => {
  const run = copyOfRun("moved");
  cpSync(data, at("moved data"), { recursive: true });
  expect(await resume(run, { ...TINY, data: at("moved data") })).toMatchObject({ data: at("moved data") });

  const labels = JSON.parse(readFileSync(at("moved data", "train.json"), "utf8"));
  labels.annotations[0].bbox[2] += 1;
  writeFileSync(at("moved data", "train.json"), JSON.stringify(labels));
  const { file_name } = labels.images.find(({ id }) => id === labels.annotations[0].image_id);
  await expect(resume(run, TINY)).rejects.toThrow(`train: 1 labelled differently: train/${file_name}`);
  expect(await resume(run, { ...TINY, steps: 41, force: true })).toMatchObject({ steps: 41 });
});

test("a run's weights start another run, which begins its own schedule", async () => {
  const { run } = await train(SCOUT, { ...TINY, data, out: at("second"), steps: 1, init: unbroken });
  const [before, after] = [unbroken, run].map(
    (folder) => deployedWeights(checkpointOf(folder).tensors)["neck.0.weight"].data,
  );
  expect(Math.max(...after.map((value, index) => Math.abs(value - before[index])))).toBeLessThan(1e-4);
  expect(metricsOf(run)).toMatchObject([{ step: 1 }]);

  const set = [...TINY.set, "neck=Unit(8)"];
  await expect(train(SCOUT, { ...TINY, set, data, out: at("misfit"), steps: 1, init: unbroken })).rejects.toThrow(
    "neck.0.weight",
  );
});

test("other pixels under the same name are a change", async () => {
  cpSync(data, at("repainted"), { recursive: true });
  const [first, second] = readdirSync(at("repainted", "train"));
  cpSync(at("repainted", "train", second), at("repainted", "train", first));
  const resuming = resume(copyOfRun("repainted run"), { ...TINY, data: at("repainted") });
  await expect(resuming).rejects.toThrow(`train: 1 with other content: train/${first}`);
});

test("an edited run does not detect", async () => {
  const run = copyOfRun("edited again");
  edit(join(run, "spec.suav"), (text) => text.replace("relu", "tanh"));
  await expect(loadDetector(run)).rejects.toThrow("spec.suav has changed");
});

test("--init refuses weights that expect another input", async () => {
  const item = "image=input(96x64, channels: 1, scaling: levels(7000, 9000))";
  const options = { ...TINY, set: [...TINY.set, item], data, out: at("other"), steps: 1, init: unbroken };
  await expect(train(SCOUT, options)).rejects.toThrow("has another scaling");
});

test("a child's export is not scored on what its parent trained on, and every result says so", async () => {
  await synthesize(at("more"), { train: 4, val: 2, size: TINY.size, seed: 5 });
  const firstIn = (split) => join(at("more", split), readdirSync(at("more", split))[0]);
  cpSync(firstIn("train"), firstIn("val"));
  const lines = [];
  const { run } = await train(SCOUT, {
    ...TINY,
    data: at("more"),
    out: at("child"),
    steps: 1,
    init: unbroken,
    log: (line) => lines.push(line),
  });
  expect(lines).toContain(`spec: ${SCOUT} --set train.batch=4 --set train.crop=64x64 --size 96x64`);
  const { model } = await exportModel(run, at("child.onnx"), { engine: "onnx" });
  const { stdout } = await suavc(["eval", model, "--data", data, "--data", at("more"), "--split", "all", "--json"]);
  expect(JSON.parse(stdout)).toMatchObject({
    images: 7,
    split: "all",
    leftOut: [{ reason: "trained", images: 29 }],
    caveats: [],
  });

  await expect(report([run], { data: join(data, "train.json") })).rejects.toThrow("the model trained on all");
  const own = readFileSync(join(run, "report.html"), "utf8");
  expect(own).toContain("Left out 1 image: trained on.");
  const pages = [await report([run], { data }), await report([run], { data })].map((result) => result.report);
  expect(pages).toEqual([join(run, "report-data.html"), join(run, "report-data-2.html")]);
  expect(readFileSync(pages[0], "utf8")).toContain("Left out 24 images: in another split");
  expect(readFileSync(join(run, "report.html"), "utf8")).toBe(own);

  const home = process.cwd();
  process.chdir(at());
  onTestFinished(() => process.chdir(home));
  const compare = async () => (await report([run, unbroken])).report;
  expect([await compare(), await compare()]).toEqual(["comparison.html", "comparison-2.html"]);

  for (const file of ["record.json", "pins.json"]) rmSync(join(run, file));
  const unrecorded = await report([run], { data: at("more") });
  expect(readFileSync(unrecorded.report, "utf8")).toMatch(/class="warning">[^<]*does not record what it trained on/);
});

test("a length that the run has passed is refused, and a finished run is only scored again", async () => {
  const run = copyOfRun("finished");
  await expect(resume(run, { ...TINY, steps: 2 })).rejects.toThrow("has already trained for 40 steps");
  expect(await resume(run, TINY)).toMatchObject({ steps: 40, finished: true, val: metricsOf(unbroken).at(-1).val });
  expect(metricsOf(run)).toEqual(metricsOf(unbroken));
});

test("what a kill during the first save leaves does not block the folder", async () => {
  mkdirSync(at("stillborn"));
  writeFileSync(at("stillborn", "last.safetensors.partial"), "cut");
  writeFileSync(at("stillborn", "lock"), "1 another-host");
  const again = () => train(SCOUT, { ...TINY, data, out: at("stillborn"), steps: 1 });
  await expect(again()).rejects.toThrow("already exists");
  utimesSync(at("stillborn", "lock"), 0, 0);
  expect(await again()).toMatchObject({ steps: 1 });
});
