import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { formatMetrics } from "../../src/scoring/format.js";
import { scoringOf } from "../../src/scoring/metrics.js";
import { splitOf, truth } from "./splits.js";

const scoreDetections = (split, detections, threshold) => scoringOf(split, detections, { threshold }).metrics;

const cases = JSON.parse(readFileSync(new URL("../fixtures/coco-ap.json", import.meta.url), "utf8"));
const corners = ([x, y, width, height]) => [x, y, x + width, y + height];
const near = (value) => (value === null ? null : expect.closeTo(value, 10));

test.each(cases)("agrees with pycocotools: $name", ({ images, categories, results, threshold, expected, ...rest }) => {
  const rowsOf = (rows, id) => rows.filter(([image]) => image === id);
  const labelled = images.map((id) => ({
    id,
    boxes: rowsOf(rest.truth, id).map(([, category, bbox, crowd]) =>
      truth(corners(bbox), categories.indexOf(category), crowd === 1),
    ),
  }));
  const detections = images.map((id) =>
    rowsOf(results, id).map(([, category, bbox, score]) => ({
      box: corners(bbox),
      score,
      label: categories.indexOf(category),
    })),
  );
  expect(scoreDetections(splitOf(labelled, categories), detections, threshold)).toMatchObject({
    ap: near(expected.ap),
    ap50: near(expected.ap50),
    ap70: near(expected.ap70),
    ap75: near(expected.ap75),
    classes: expected.classAp50.map((ap50) => ({ ap50: near(ap50) })),
    misses: expected.misses,
    falseAlarms: expected.falseAlarms,
  });
});

const box = [10, 10, 20, 20];
const elsewhere = [40, 40, 50, 50];

test("reports the figures at the threshold, and prints them", () => {
  const split = splitOf([{ boxes: [truth(box), truth(elsewhere)] }, {}, { boxes: [truth(box, 0, true)] }], [1, 2]);
  const detections = [
    [
      { box, score: 0.9, label: 0 },
      { box, score: 0.8, label: 0 },
      { box: elsewhere, score: 0.2, label: 0 },
    ],
    [{ box, score: 0.5, label: 1 }],
    [{ box, score: 0.9, label: 0 }],
  ];
  const metrics = scoreDetections(split, detections, 0.5);
  expect(metrics).toMatchObject({ precision: 1 / 3, recall: 1 / 2, ap50: near((51 + (50 * 2) / 3) / 101) });
  expect(formatMetrics(metrics).split("\n")).toEqual([
    "3 images, 2 boxes",
    "AP 83.5   AP50 83.5   AP70 83.5   AP75 83.5",
    "At score 0.5 and IoU 0.5: precision 33.3, recall 50.0, 1 miss, 2 false alarms",
    "",
    "AP50  boxes  threshold  class",
    "83.5      2        0.5  class 1",
    " n/a      0        0.5  class 2",
  ]);
});

test("a split with no boxes has no AP, and every false alarm counts, past AP's 100 too", () => {
  const metrics = scoreDetections(splitOf([{}]), [Array(130).fill({ box, score: 0.9, label: 0 })], 0.5);
  expect(metrics).toMatchObject({ ap: null, ap50: null, ap70: null, ap75: null, recall: null });
  expect(metrics).toMatchObject({ precision: 0, misses: 0, falseAlarms: 130 });
  expect(formatMetrics(metrics)).toContain("No AP");
});

test("no detections give an AP of 0, and no precision", () => {
  const metrics = scoreDetections(splitOf([{ boxes: [truth(box)] }]), [[]], 0.5);
  expect(metrics).toMatchObject({ ap: 0, precision: null, recall: 0, misses: 1, falseAlarms: 0 });
});
