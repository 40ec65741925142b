import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openForScoring } from "../../../src/data/use/for-scoring.js";
import { recordAt } from "../../../src/models/runs/record.js";
import { exportModel, loadDetector, resume } from "../../../src/index.js";
import { frameWith } from "../../support/rectangles.js";
import { metricsOf, TINY, workspace } from "../../support/workspace.js";

const { at, data } = await workspace();

// The fixture is a run as format 1 wrote it. Never regenerate it: users hold runs just like it.
test("a run of format 1 detects as it did, exports, and trains on", async () => {
  const run = at("stored");
  cpSync("test/fixtures/run-format-1", run, { recursive: true });
  const pixels = new Uint8Array(96 * 64).fill(40).fill(250, 20 * 96 + 40, 20 * 96 + 44);
  const { model } = await exportModel(run, at("stored.onnx"), { engine: "onnx" });

  for (const path of [run, model]) {
    const detector = await loadDetector(path);
    const [best] = await detector.detect({ width: 96, height: 64, channels: 1, data: pixels });
    const box = [41.873, 13.35, 52.147, 18.78].map((side) => expect.closeTo(side, 2));
    expect(best).toEqual({ box, score: expect.closeTo(0.5235, 3), class: "drone" });
    await detector.close();
  }

  await resume(run, { ...TINY, data, steps: 5, force: true });
  expect(metricsOf(run).map(({ step }) => step)).toEqual([1, 2, 3, 4, 5]);
});

test("a run of format 1 is known by its images' names, and by their content while its data is there", async () => {
  const run = at("scored");
  cpSync("test/fixtures/run-format-1", run, { recursive: true });
  const scored = async (path) => openForScoring(path, undefined, ["drone"], { record: await recordAt(run, path) });
  const leftOut = [{ reason: "trained", images: 4 }];
  expect(await scored(`${data}/train.json`)).toMatchObject({
    leftOut,
    caveats: [expect.stringContaining("only its images' names")],
  });

  writeFileSync(`${run}/run.json`, readFileSync(`${run}/run.json`, "utf8").replace('"/data"', JSON.stringify(data)));
  cpSync(data, at("renamed"), { recursive: true });
  const labels = at("renamed", "train.json");
  renameSync(at("renamed", "train", "synthetic_train_000001.jpg"), at("renamed", "train", "other.jpg"));
  writeFileSync(labels, readFileSync(labels, "utf8").replace("synthetic_train_000001", "other"));
  expect(await scored(labels)).toMatchObject({ leftOut, caveats: [] });
});

// Nor these: a run on synthetic video, with an earlier frame, averaged weights and a chosen alarm rule, and its export.
test("a run and an export of format 2 keep their facts and their boxes, and the run trains on", async () => {
  const run = at("second");
  cpSync("test/fixtures/run-format-2", run, { recursive: true });
  const { model } = await exportModel(run, at("second.onnx"), { engine: "onnx" });
  for (const path of [run, model, "test/fixtures/export-format-2.onnx"]) {
    const detector = await loadDetector(path);
    expect(detector).toMatchObject({
      past: [0.1],
      depth: 8,
      threshold: 0.99,
      alarm: { scores: [0.54], seconds: 0.5, flutter: [0.125], bySize: [Array(2).fill([4, 1])] },
      alarmCurves: { points: [[{ score: 0.55 }]] },
    });
    expect(detector.record ?? (await recordAt(path))).toMatchObject({ train: ["y2M8HDAP:0-3"] });
    const box = [16, 16, 20, 20];
    const found = await detector.detect(frameWith(96, 64, [box]));
    expect(found).toEqual([{ box, score: expect.closeTo(0.99922, 4), class: "drone" }]);
    await detector.close();
  }

  await resume(run, { ...TINY, data, steps: 22, force: true });
  expect(metricsOf(run).at(-1).step).toBe(22);
});
