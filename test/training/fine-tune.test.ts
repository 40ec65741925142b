import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { deployedWeights } from "../../src/graph/passes/average.js";
import { compile, fineTune, loadDetector, resume, train } from "../../src/index.js";
import { checkpointOf, metricsOf, SCOUT, TINY, workspace } from "../support/workspace.js";

const { at, data, suavc } = await workspace();
const ENGINE = { engine: "onnx", device: "cpu" };
const withClasses = (names) => [...TINY.set, `classes=${JSON.stringify(names)}`];
const { run: parent } = await train(SCOUT, {
  ...TINY,
  set: withClasses(["kite", "drone"]),
  data,
  steps: 4,
  out: at("parent"),
});
const valuesOf = (run, name) => [...deployedWeights(checkpointOf(run).tensors)[name].data];
const near = (values) => values.map((value) => expect.closeTo(value, 4));

test("classes go by name, whatever their order, and a new one starts fresh", async () => {
  const set = [...withClasses(["Drone", "car", "kite"]), "train.optimizer=sgd(rate: 1e-9)"];
  const lines = [];
  const { run } = await train(SCOUT, {
    ...TINY,
    set,
    data,
    init: parent,
    steps: 1,
    out: at("mixed"),
    log: (line) => lines.push(line),
  });
  const [before, after] = [parent, run].map((each) => valuesOf(each, "score.weight"));
  expect(after.slice(0, 32)).toEqual(near(before.slice(32)));
  expect(after.slice(64)).toEqual(near(before.slice(0, 32)));
  expect(after.slice(32, 64)).not.toEqual(near(before.slice(32)));
  expect(valuesOf(run, "score.bias")[1]).toBeCloseTo(-5, 6);
  expect(valuesOf(run, "locate.weight")).toEqual(near(valuesOf(parent, "locate.weight")));
  expect(lines.join()).toMatch('"car" will be learned afresh');
});

test("with no spec, a run gains the data's classes, and trains gently, also once resumed", async () => {
  cpSync(data, at("gliders"), { recursive: true });
  for (const file of ["train.json", "val.json"].map((name) => at("gliders", name)))
    writeFileSync(file, readFileSync(file, "utf8").replace('"drone"', '"hang \\"glider\\""'));
  const { stdout } = await suavc([
    "train",
    "--init",
    parent,
    "--data",
    "gliders",
    "--steps",
    "4",
    "--engine",
    "onnx",
    "--json",
  ]);
  const run = at(JSON.parse(stdout).run);
  expect(run).toBe(at("runs", "parent-tuned"));
  expect((await loadDetector(run)).classes).toEqual(["kite", "drone", 'hang "glider"']);
  expect(metricsOf(run).map(({ rate }) => rate * 50)).toEqual(near(metricsOf(parent).map(({ rate }) => rate)));
  const moved = (label) => Math.abs(valuesOf(run, "score.bias")[label] - (valuesOf(parent, "score.bias")[label] ?? -5));
  expect(moved(2)).toBeGreaterThan(10 * Math.max(moved(0), moved(1)));

  await resume(run, { ...ENGINE, steps: 6 });
  expect(valuesOf(run, "neck.1.running_mean")).toEqual(valuesOf(parent, "neck.1.running_mean"));
  expect(valuesOf(run, "neck.1.weight")).not.toEqual(valuesOf(parent, "neck.1.weight"));

  const mapped = await fineTune(parent, {
    ...ENGINE,
    data: at("gliders"),
    map: { 'hang "glider"': "kite" },
    steps: 1,
    out: at("mapped"),
  });
  expect((await loadDetector(mapped.run)).classes).toEqual(["kite", "drone"]);
});

test("what was background to a run is learned once it is named as a class", async () => {
  cpSync(data, at("birds"), { recursive: true });
  const labels = JSON.parse(readFileSync(at("birds", "train.json"), "utf8"));
  labels.categories.push({ id: 9, name: "bird" });
  labels.annotations[0].category_id = 9;
  writeFileSync(at("birds", "train.json"), JSON.stringify(labels));
  const options = { ...ENGINE, data: at("birds"), steps: 1 };
  const mapOf = ({ run }) => JSON.parse(readFileSync(`${run}/record.json`, "utf8")).map;
  const without = await fineTune(parent, { ...options, out: at("no birds") });
  const named = await fineTune(without.run, { ...options, set: ['classes=["drone","bird"]'], out: at("with birds") });
  expect([without, named].map(mapOf)).toEqual([{ bird: "background" }, {}]);
});

test("a run's map of one of its classes to another outlives fine-tuning", async () => {
  const options = { ...ENGINE, data, steps: 1 };
  const swapped = await fineTune(parent, { ...options, map: { drone: "kite" }, out: at("swapped") });
  const { run } = await fineTune(swapped.run, { ...options, out: at("still swapped") });
  expect(JSON.parse(readFileSync(`${run}/run.json`, "utf8")).map).toEqual({ drone: "kite" });
});

test("a run that is tuned on stills keeps the limit of flutter that video gave it", async () => {
  const options = { ...ENGINE, data, steps: 1, force: true, out: at("steady") };
  const { alarm } = await fineTune("test/fixtures/run-format-2", options);
  expect(alarm.flutter).toEqual([0.125]);
});

test("fine-tuning names what it lacks", async () => {
  await expect(fineTune(parent)).rejects.toThrow("needs --data");
  await expect(fineTune("model.onnx", { data })).rejects.toThrow("an exported file cannot be trained");
});

test("a frozen layer keeps its weights and statistics, and the others learn", async () => {
  const set = [...withClasses(["kite", "drone"]), "train.freeze=[stage4, neck]"];
  const { run } = await train(SCOUT, { ...TINY, set, data, init: parent, steps: 3, out: at("frozen") });
  const names = Object.keys(checkpointOf(parent).tensors).filter((name) => !name.includes(":"));
  const kept = names.filter((name) => valuesOf(run, name).join() === valuesOf(parent, name).join());
  expect(kept).toEqual(names.filter((name) => /^(stage4|neck)\./.test(name)));

  const all = "train.freeze=[stage4, stage8, stage16, merge8, merge4, neck, score, locate]";
  expect(() => compile(SCOUT, { set: [all] })).toThrow("constant-loss");
});
