import { expect, test } from "vitest";
import { markdown, summarise } from "../../bench/speed/table.js";
import { perStep } from "../../bench/speed/trainee.js";

const machine = { processor: "A CPU", cores: 2, gibibytes: 8, Node: "20" };
const side = (imagesPerSecond, gibibytes) => ({ imagesPerSecond, peakBytes: gibibytes * 2 ** 30 });
const measured = (results) =>
  summarise(Object.fromEntries(Object.entries(results).map(([key, result]) => [key, { ...result, machine }])));
const verdicts = ({ rows }) => rows.map(({ value, met }) => [Number(value.toFixed(6)), met]);

test("a turn's pace leaves out the step that was under way before it", () => {
  const steps = [60, 62, 65].map((seconds, index) => ({ step: 7 + index, seconds }));
  expect(perStep(steps, "seconds")).toBe(2.5);
});

test("training rows compare medians, each with its own target", () => {
  const summary = measured({
    matmul: { library: "NumPy", flops: 360e9 },
    "prepare/gc-faster-rcnn": { forwardFlops: 10e9 },
    "tune/gc-faster-rcnn": { clock: "wall" },
    "train/gc-faster-rcnn": {
      batch: 2,
      window: { width: 320, height: 256 },
      settings: { compile: true, channelsLast: true, workers: 1 },
      tfjs: side([6, 100, 1], 2),
      onnx: side([4, 4, 4], 3),
      torch: side([5, 5, 9], 2),
    },
  });
  expect(verdicts(summary)).toEqual([
    [1.2, false],
    [0.8, false],
    [1, true],
    [1.5, false],
  ]);
  expect(summary.shares[0].tfjs).toBe(0.5);
  expect(markdown(summary)).toContain("| 6 (1 to 100) | 5 (5 to 9) | 1.20 | at least 3 | **no** |");
});

test("an untrained nano is timed and named so, and is given no score", () => {
  const summary = measured({
    "accuracy/scout": { ap50: 0.8, seconds: 180 },
    "accuracy/yolo11n": { ap50: 0.82, seconds: 900 },
    "accuracy/yolo26n": { seconds: 0 },
    "latency/nanos": { scout: [2], yolo11n: [11], yolo26n: [8] },
  });
  expect(summary.rows.map(({ measure, met }) => [measure, met])).toEqual([
    ["AP50, `scout` after 3 min − YOLO11n after 15 min", false],
    ["Milliseconds a frame, `scout` ÷ YOLO11n", true],
    ["Milliseconds a frame, `scout` ÷ untrained YOLO26n", false],
  ]);
});
