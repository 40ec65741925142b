import { mkdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openForScoring } from "../../src/data/use/for-scoring.js";
import { evaluate, exportModel, loadDetector, train } from "../../src/index.js";
import { validation } from "../../src/training/validation.js";
import { chartDataOf } from "../report/support.js";
import { rectangleDetector, studio } from "../support/studio.js";

const SPEC = `detector Cells {
  classes = ["drone"]
  image = input(96x64, channels: 1)
  score = Conv(1, kernel: 5, stride: 4, bias_init: -3)
  cells = score(image)
  anchors = anchor_grid([[4x4]], over: [cells])
  logits = per_anchor([cells], anchors)
  output = detect(anchors, scores: sigmoid(logits), min_score: auto, keep: 5)
  train {
    picked = match_nearest(anchors, truth, count: 1)
    loss { cls = sum(binary_cross_entropy(logits[picked], picked.one_hot)) }
    batch = 2
    length = 20 steps
    optimizer = adamw(rate: 0.06)
  }
}`;
const DRONE = [16, 16, 20, 20];
/** Fewer bright pixels in its cell than the drone, so it scores lower. */
const BIRD = [64, 40, 68, 42];
const times = (count, item) => Array.from({ length: count }, (_, index) => item(index));
const labels = (count) => ["frame,x,y,w,h", ...times(count, (frame) => `${frame},16,16,4,4`)].join("\n");

test("a threshold and an alarm rule chosen on val reach the run, its report and its export", async (context) => {
  const { at, film } = studio(context, {
    "cells.suav": SPEC,
    "data/train/a.csv": labels(4),
    "data/val/b.csv": labels(30),
  });
  film(
    "data/train/a.mkv",
    times(4, () => [DRONE]),
  );
  film(
    "data/val/b.mkv",
    times(30, () => [DRONE, BIRD]),
  );
  const run = at("run");
  const { thresholds, alarm, val, alarms } = await train(at("cells.suav"), {
    data: at("data"),
    out: run,
    engine: "onnx",
  });
  expect(val).toMatchObject({ threshold: thresholds[0], precision: 1, recall: 1 });
  expect(alarms).toMatchObject({ rule: alarm, clipsAlarmed: 1, falseAlarms: 0 });
  expect(chartDataOf(readFileSync(at("run/report.html"), "utf8")).runs[0].alarms).toMatchObject(alarms);

  await exportModel(run, at("m.onnx"), { engine: "onnx" });
  expect(await evaluate(at("m.onnx"), at("data"))).toMatchObject({ threshold: thresholds[0], alarms });
  const exported = await loadDetector(at("m.onnx"));
  const data = new Float32Array(96 * 64);
  for (const [x1, y1, x2, y2] of [DRONE, BIRD]) for (let y = y1; y < y2; y++) data.fill(1, 96 * y + x1, 96 * y + x2);
  const { count, scores } = await exported.run({ shape: [1, 1, 64, 96], data });
  // The bird would pass the threshold that `auto` has until it is chosen.
  expect([count.data[0], scores.data[1] > 0.3]).toEqual([1, true]);

  const typed = await loadDetector(run, { threshold: 0.2 });
  expect(typed).toMatchObject({ threshold: 0.2, alarm: { scores: [0.2], seconds: alarm.seconds } });
  const lenient = await evaluate(run, at("data"), { falseAlarms: 2000 });
  expect(lenient).toMatchObject({ threshold: thresholds[0], alarms: { falseAlarms: 1 } });
  expect((await loadDetector(at("m.onnx"), { falseAlarms: 2000 })).alarm).toEqual(lenient.alarms.rule);
});

test("a spec that asks for earlier frames, and trained on stills, is scored as it ships", async (context) => {
  const { at, film, ffmpeg } = studio(context, {
    "cells.suav": SPEC.replace("channels: 1", "channels: 1, past: [0.1]").replace(
      "score(image)",
      "score(image.past[0])",
    ),
    "stills/train/a.csv": labels(4),
    "clips/val/b.csv": labels(20),
  });
  film(
    "a.mkv",
    times(4, () => [DRONE]),
  );
  mkdirSync(at("stills/train/a"));
  ffmpeg("-i a.mkv -start_number 0 stills/train/a/%d.png");
  film(
    "clips/val/b.mkv",
    times(20, (frame) => (frame % 2 ? [DRONE] : [DRONE, BIRD]).slice(frame % 4 === 0 ? 1 : 0)),
  );
  const data = [at("stills"), at("clips")];
  const { run, val } = await train(at("cells.suav"), { data, out: at("run"), engine: "onnx" });
  expect(val.recall).toBe(0.75);
  expect(await evaluate(run, at("clips"))).toMatchObject({ recall: 0.75, falseAlarms: val.falseAlarms });
});

test("a long val is sampled along the way and played at a lower rate at the end, and each says so", async (context) => {
  const { at, ffmpeg } = studio(context, { "a.csv": labels(1800) });
  ffmpeg("-f lavfi -i color=black:s=96x64:r=30:d=60 -vf drawbox=16:16:4:4:white:fill -pix_fmt gray -c:v ffv1 a.mkv");
  const val = await openForScoring(at(""), undefined, ["drone"]);
  const { score, scoreFully } = validation(rectangleDetector(), val, 96 * 64, { isAuto: false });
  const sample = await score(() => {});
  expect(sample.scoring).toMatchObject({ watch: undefined, split: { leftOut: [{ reason: "sample", images: 1650 }] } });
  const { scoring, operating } = await scoreFully(10, () => {});
  expect(scoring).toMatchObject({ metrics: { images: 450, recall: 1 }, watch: { seconds: expect.closeTo(60, 1) } });
  // A number in the spec stays as typed, but the curve is kept for --false-alarms.
  expect(operating).toMatchObject({
    thresholds: undefined,
    alarm: undefined,
    alarmCurves: { points: [[{ clipsAlarmed: 1 }]] },
  });
});
