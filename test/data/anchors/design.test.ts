import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { Random } from "../../../src/base/random.js";
import { designAnchors, elbowOf, formatDesign } from "../../../src/data/anchors/design.js";
import { readSizes } from "../../../src/data/anchors/read-sizes.js";
import { compile } from "../../../src/language/files.js";
import { packagePath } from "../../../src/system/paths.js";

const times = (count, width, height) => Array(count).fill({ width, height });
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const iou = ({ width, height }, [w, h]) =>
  1 / ((width * height + w * h) / (Math.min(width, w) * Math.min(height, h)) - 1);
const fits = (boxes, anchors) => boxes.map((box) => Math.max(...anchors.map((anchor) => iou(box, anchor))));

function madeUp(count, least, most, seed = 0) {
  const random = new Random(seed, "sizes");
  return Array.from({ length: count }, () => ({
    width: random.between(least, most),
    height: random.between(least, most),
  }));
}

test("three groups give their own sizes, smallest first, and the elbow is at three", () => {
  const group = (width, height) => [
    ...times(20, width, height),
    ...[-1, 1].flatMap((off) => [...times(1, width + off, height), ...times(1, width, height + off)]),
  ];
  const design = designAnchors([...group(60, 40), ...group(10, 10), ...group(30, 12)], { k: 3 });
  expect(design).toMatchObject({ line: "boxes = [10x10, 30x12, 60x40]", elbow: 3, boxes: 72, distinctSizes: 15 });
  expect(design.curve.map(({ k }) => k)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect(formatDesign(design)).toMatch(/^ 3 +0\.99\d {2}elbow$/m);
});

test.each([
  ["complement", (value) => 1 - value],
  ["inverse", (value) => 1 / value],
])("two anchors by the %s distance are the best of all pairs", (distance, measure) => {
  const all = Array.from({ length: 144 }, (_, index) => [1 + (index % 12), 1 + Math.floor(index / 12)]);
  for (const seed of [0, 1, 2]) {
    const boxes = madeUp(20, 2, 12, seed);
    const cost = (anchors) => mean(fits(boxes, anchors).map(measure));
    const least = Math.min(...all.map((first) => Math.min(...all.map((second) => cost([first, second])))));
    expect(cost(designAnchors(boxes, { k: 2, distance }).anchors)).toBeCloseTo(least, 9);
  }
});

test("1 / IoU gives up some mean IoU for the boxes that fit worst", () => {
  const boxes = [...times(3, 10, 10), ...times(2, 40, 40)];
  expect(designAnchors(boxes, { k: 1 })).toMatchObject({ anchors: [[10, 10]], meanIou: (3 + 2 / 16) / 5 });
  // With an area A between the two, the total is 3A/100 + 3200/A, which is least at A = 326.6.
  const [[width, height]] = designAnchors(boxes, { k: 1, distance: "inverse" }).anchors;
  expect(Math.abs(width * height - 326.6)).toBeLessThan(10);
});

test("by size, a common size counts once, and mean IoU is still that of all boxes", () => {
  const boxes = [...times(97, 10, 10), ...times(1, 19, 20), ...times(1, 20, 20), ...times(1, 21, 20)];
  expect(designAnchors(boxes, { k: 1 }).anchors).toEqual([[10, 10]]);
  const bySize = designAnchors(boxes, { k: 1, by: "size" });
  expect(bySize.anchors).toEqual([[20, 20]]);
  expect(bySize.meanIou).toBeCloseTo((97 / 4 + 19 / 20 + 1 + 20 / 21) / 100, 12);
});

test("with more sizes than are searched, mean IoU is exact, and rises with every anchor", () => {
  const boxes = madeUp(2000, 4, 100);
  const { curve } = designAnchors(boxes);
  for (const [index, { anchors, meanIou }] of curve.entries()) {
    expect(meanIou).toBeCloseTo(mean(fits(boxes, anchors)), 9);
    expect(meanIou).toBeGreaterThan(curve[index - 1]?.meanIou ?? 0);
  }
});

test("the result depends neither on the boxes' order nor on the count asked for", () => {
  const boxes = madeUp(200, 4, 60);
  expect(designAnchors(boxes.toReversed(), { k: 12 }).curve.slice(0, 10)).toEqual(designAnchors(boxes).curve);
});

test("there are never more anchors than sizes", () => {
  const boxes = [...times(3, 8, 6), ...times(1, 0.3, 2)];
  expect(designAnchors(boxes)).toMatchObject({ line: "boxes = [1x2, 8x6]", elbow: 2 });
  expect(() => designAnchors(boxes, { k: 3 })).toThrow("3 anchors need as many distinct sizes, and these boxes have 2");
  expect(() => designAnchors(boxes, { k: 31 })).toThrow("from 1 to 30");
});

test("the elbow is furthest above the chord", () => {
  expect(elbowOf([0.5, 0.6, 0.7, 0.8, 0.81, 0.82])).toBe(4);
  expect(elbowOf([0.5])).toBe(1);
});

test("the line can be pasted into a spec", () => {
  const { line } = designAnchors(madeUp(50, 4, 40), { k: 3 });
  expect(compile(packagePath("specs/fusion.suav"), { set: [line] }).deployment().anchors).toBe(3 * 32 * 32 * 3);
});

test("five anchors reach a mean IoU of 0.85 on the NPS boxes, whatever the seed", async (context) => {
  const file = packagePath("../shared/data/nps-boxes/boxes.csv");
  if (!existsSync(file)) context.skip("../shared/data/nps-boxes is absent");
  const boxes = await readSizes(file);
  expect(boxes).toHaveLength(5919);
  for (const options of [{}, { seed: 1 }, { seed: 2 }, { distance: "inverse" }]) {
    const { anchors, meanIou } = designAnchors(boxes, options);
    expect(anchors).toHaveLength(5);
    expect(meanIou).toBeCloseTo(mean(fits(boxes, anchors)), 9);
    expect(meanIou).toBeGreaterThanOrEqual(0.85);
  }
});
