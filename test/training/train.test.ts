import { cpSync, existsSync, mkdirSync, readdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/graph/ir/index.js";
import { differentiate } from "../../src/graph/passes/differentiate.js";
import { sum } from "../../src/graph/passes/training-step.js";
import { initialValues } from "../../src/models/weights/initial.js";
import { encodeSafetensors } from "../../src/models/weights/safetensors.js";
import { stepFeeds } from "../../src/training/step-feeds.js";
import { resume, train } from "../../src/training/train.js";
import { BASE_SPECS, reducedSpec } from "../support/engine-parity.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { differences, expectAllBelow, relativeDistances, tensor } from "../support/numbers.js";
import { checkpointOf, metricsOf, SCOUT, TINY, workspace } from "../support/workspace.js";

const { at, data } = await workspace();
const trainInto = (name, options) => train(SCOUT, { ...TINY, data, out: at(name), ...options });
const locPlus = (term) => `train.loss.loc=giou_loss(found[picked], picked) + ${term}`;
const losses = (name) => metricsOf(at(name)).map(({ step, loss }) => [step, loss]);

/** Options that interrupt a run once it has passed `step`. */
function stopAfter(step) {
  const interruption = new AbortController();
  return { signal: interruption.signal, onProgress: (progress) => progress.step >= step && interruption.abort() };
}

describe.each(ENGINES)("on the %s engine", (engine) => {
  test("the loss falls, and an interrupted run ends on the same weights as an unbroken one", async (context) => {
    needEngine(context, engine);
    const lines = [];
    const whole = await trainInto(`${engine} whole`, { engine, steps: 200, log: (line) => lines.push(line) });
    expect(whole).toMatchObject({ steps: 200, finished: true, engine, synthetic: true, val: { images: 6 } });
    expect(lines[0]).toMatch(`engine ${engine}, device cpu`);
    expect(readdirSync(whole.run).sort()).toEqual([
      "best.safetensors",
      "findings.json",
      "last.safetensors",
      "metrics.jsonl",
      "pins.json",
      "record.json",
      "report.html",
      "run.json",
      "spec.suav",
    ]);
    const mean = (records) => records.reduce((total, [, loss]) => total + loss, 0) / records.length;
    expect(mean(losses(`${engine} whole`).slice(-10))).toBeLessThan(0.8 * mean(losses(`${engine} whole`).slice(0, 10)));

    const part = await trainInto(`${engine} parts`, { engine, steps: 200, ...stopAfter(20) });
    expect(part.finished).toBe(false);
    expect(await resume(part.run, { engine, device: "cpu" })).toMatchObject({ steps: 200, finished: true });
    expect(checkpointOf(part.run).tensors).toEqual(checkpointOf(whole.run).tensors);
    expect(losses(`${engine} parts`)).toEqual(losses(`${engine} whole`));
  });

  test("a checkpoint resumes on the other engine", async (context) => {
    needEngine(context, "tfjs");
    const whole = await trainInto(`${engine} alone`, { engine, steps: 8 });
    const part = await trainInto(`${engine} first`, { engine, steps: 8, ...stopAfter(3) });
    expect(part.steps).toBeLessThan(7);
    const atStop = checkpointOf(part.run).tensors;
    await resume(part.run, { engine: ENGINES.find((other) => other !== engine), device: "cpu" });
    expect(losses(`${engine} first`)[part.steps][1]).toBeCloseTo(losses(`${engine} alone`)[part.steps][1], 4);
    const [resumed, unbroken] = [part, whole].map(({ run }) => differences(checkpointOf(run).tensors, atStop));
    expectAllBelow(relativeDistances(resumed, unbroken), 0.1);
  });

  test.for(BASE_SPECS)(
    "a batch with no drone gives %s a finite loss and gradient, and no box loss",
    async (spec, context) => {
      needEngine(context, engine);
      const detector = reducedSpec(spec, "64x64", true);
      const terms = detector.losses({ truthCapacity: 1 });
      const lengths = Object.values(differentiate(sum(Object.values(terms)))).map((gradient) =>
        ir.total(ir.abs(gradient)),
      );
      const step = { outputs: { ...terms, gradient: sum(lengths) } };
      const session = await openSession({ step }, { engine, device: "cpu" });
      context.onTestFinished(() => session.close());
      await session.writeState(initialValues(ir.variablesOf(ir.rootsOf(step)), 0));
      const results = await session.run("step", {
        image: tensor(
          Array.from({ length: 2 * detector.channels * 64 * 64 }, (_, index) => 0.3 + (index % 7) / 100),
          [2, detector.channels, 64, 64],
        ),
        truth_boxes: tensor([0, 0, 1, 1, 0, 0, 1, 1], [2, 1, 4]),
        truth_labels: tensor([0, 0], [2, 1, 1]),
        truth_state: tensor([0, 0], [2, 1, 1]),
        ...stepFeeds(step, 0)(0, 0),
      });
      for (const [name, { data }] of Object.entries(results)) {
        if (name.endsWith("loc")) expect(data[0], name).toBe(0);
        else expect(data[0] > 0 && Number.isFinite(data[0]), name).toBe(true);
      }
    },
  );

  test("a NaN stops the run, names its term, and keeps the last good checkpoint", async (context) => {
    needEngine(context, engine);
    // The added term's own gradient drives its logarithm's argument below zero within a few steps.
    const set = [...TINY.set, "train.schedule=constant()", locPlus("20 * log(mean(logits[picked]) + 5.5)")];
    const run = at(`${engine} nan`);
    await expect(trainInto(`${engine} nan`, { engine, set, steps: 500, saveEvery: 1 })).rejects.toThrow(
      /step \d+: the loss term `loc` is NaN/,
    );
    const { tensors, metadata } = checkpointOf(run);
    // The weights after the last finite step are those that gave the NaN.
    expect(Number(metadata.step)).toBe(metricsOf(run).length - 1);
    expect(Object.values(tensors).every(({ data }) => data.every(Number.isFinite))).toBe(true);
  });
});

test("a finite loss whose gradient is not never replaces a checkpoint", async () => {
  const set = [...TINY.set, locPlus("sqrt(0 * mean(logits[picked]))")];
  await expect(trainInto("spoiled", { set, steps: 1 })).rejects.toThrow("is no longer finite");
  expect(checkpointOf(at("spoiled")).metadata.step).toBe("0");
});

test("a batch that is taken in parts resumes exactly too", async () => {
  const set = [...TINY.set, "train.accumulate=2"];
  const whole = await trainInto("parts whole", { set, steps: 8 });
  const part = await trainInto("parts broken", { set, steps: 8, ...stopAfter(3) });
  await resume(part.run, TINY);
  expect(metricsOf(part.run)).toHaveLength(8);
  expect(checkpointOf(part.run).tensors).toEqual(checkpointOf(whole.run).tensors);
});

test("a step that cannot fit in memory is refused at once", async () => {
  const set = ["train.batch=1024", "train.crop=4096x4096"];
  await expect(trainInto("huge", { set })).rejects.toMatchObject({
    message: expect.stringMatching(/needs at least [\d.]+ GB/),
    hint: expect.stringContaining("train.accumulate=1024"),
  });
});

test("a spec that cannot learn its data is refused, unless forced", async () => {
  const set = [...TINY.set, "train.picked=match(anchors, truth, positive: 0.95, negative: 0.3, keep_best: false)"];
  await expect(trainInto("hopeless", { set, steps: 1 })).rejects.toMatchObject({
    hint: expect.stringContaining("--force"),
  });
  expect(await trainInto("hopeless", { set, steps: 1, force: true })).toMatchObject({ steps: 1 });
});

test("a time holds the whole schedule", async () => {
  const { seconds, run } = await trainInto("timed", { seconds: 2 });
  const rates = metricsOf(run).map(({ rate }) => rate);
  expect(seconds).toBeGreaterThanOrEqual(2);
  expect(rates.at(-1)).toBeLessThan(Math.max(...rates) / 5);
});

test("a run is never overwritten, and one that cannot start leaves nothing", async () => {
  mkdirSync(at("taken"));
  writeFileSync(at("taken", "notes.txt"), "mine");
  await expect(trainInto("taken", { steps: 1 })).rejects.toThrow("never overwritten");

  const set = [...TINY.set, `train.init=[pretrained(neck, source: ${JSON.stringify(at("absent.safetensors"))})]`];
  await expect(trainInto("unstarted", { steps: 1, set })).rejects.toThrow("absent.safetensors");
  expect(existsSync(at("unstarted"))).toBe(false);
});

test("pretrained weights are where a run starts", async () => {
  const weights = { weight: tensor(new Array(32).fill(0.25), [1, 32, 1, 1]), bias: tensor([-3]) };
  writeFileSync(at("score.safetensors"), encodeSafetensors(weights));
  const set = [...TINY.set, `train.init=[pretrained(score, source: ${JSON.stringify(at("score.safetensors"))})]`];
  const { run } = await trainInto("pretrained", { steps: 1, set });
  expect(checkpointOf(run).tensors["score.bias"].data[0]).toBeCloseTo(-3, 2);
});

test("a val image that cannot be read does not cost the training", async () => {
  cpSync(data, at("torn data"), { recursive: true });
  const [first] = readdirSync(at("torn data", "val"));
  writeFileSync(at("torn data", "val", first), "not an image");
  await expect(trainInto("torn", { steps: 3, data: at("torn data") })).rejects.toThrow(first);
  expect(Number(checkpointOf(at("torn")).metadata.step)).toBe(metricsOf(at("torn")).at(-1).step);
});

test("nor does a training image, and the run carries on once it is mended", async () => {
  cpSync(data, at("torn train"), { recursive: true });
  const whole = await trainInto("never torn", { steps: 8 });
  // Whichever image is torn, it is met within the first epoch's six steps; most of them after the first.
  for (const name of readdirSync(at("torn train", "train"))) {
    const image = at("torn train", "train", name);
    truncateSync(image, statSync(image).size - 200);
    const { message } = await trainInto(name, { steps: 8, data: at("torn train") }).catch((error) => error);
    cpSync(at("data", "train", name), image);
    expect(message).toMatch(name);
    // A few are read before the run has a folder.
    if (!existsSync(at(name))) continue;
    expect(message).toMatch("was saved, so --resume");
    if (checkpointOf(at(name)).metadata.step === "0") continue;
    await resume(at(name), { ...TINY, force: true });
    return expect(checkpointOf(at(name)).tensors).toEqual(checkpointOf(whole.run).tensors);
  }
  expect.unreachable("no run saved a step");
});
