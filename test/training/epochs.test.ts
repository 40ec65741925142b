import { expect, test } from "vitest";
import { copiesPerImage, sampleOrder, samplesPerEpoch } from "../../src/training/loading/epochs.js";
import { target } from "../data/support.js";

const imagesOf = (...sizes) =>
  sizes.map((boxes, id) => ({ id, boxes: boxes.map(([width, height]) => target([0.1, 0, 0.1 + width, height])) }));
const balance = [
  { feature: "width", step: 1 },
  { feature: "aspect", step: 0.1 },
];
const weighted = (ratio) => ({ kind: "weighted", transforms: [], ratio, balance });
const close = (values) => values.map((value) => expect.closeTo(value, 9));
const epochOf = (order, epoch, length) => Array.from({ length }, (_, index) => order(epoch * length + index));

// Widths fall 3 and 1 into two bins, and aspect ratios 2 and 2.
const four = [[[10, 10]], [[10, 10]], [[10, 5]], [[20, 10]]];

test("weights are equation 15's, and an empty image takes the ratio", () => {
  const [common, rare] = [8 * (1 / 6 + 1 / 4) - 1, 8 * (1 / 2 + 1 / 4) - 1];
  expect(copiesPerImage(imagesOf(...four, []), weighted(3))).toEqual(close([common, common, common, rare, 3]));
});

test("negative weights are clamped, and the total is kept", () => {
  expect(copiesPerImage(imagesOf(...four), weighted(0.1))).toEqual(close([0, 0, 0, 0.4]));
  expect(copiesPerImage(imagesOf([], []), weighted(2))).toEqual([2, 2]);
});

test("an image takes its boxes' mean weight", () => {
  const [first, second] = copiesPerImage(imagesOf([...four[0], ...four[1]], [...four[2], ...four[3]]), weighted(3));
  expect([first / second, first + second]).toEqual(close([7 / 11, 6]));
});

test("a weighted epoch shows each image once as it is, and its share of copies", () => {
  const [images, augment] = [imagesOf(...four, []), weighted(3)];
  expect(samplesPerEpoch(images, { augment })).toBe(20);
  const order = sampleOrder(images, augment, 1);
  for (const epoch of [0, 1, 2]) {
    const samples = epochOf(order, epoch, 20);
    copiesPerImage(images, augment).forEach((share, id) => {
      const own = samples.filter(({ image }) => image.id === id);
      expect(own.filter(({ transformed }) => !transformed)).toHaveLength(1);
      expect(Math.abs(own.length - 1 - share)).toBeLessThan(1);
    });
  }
});

test("each online epoch is a fresh shuffle, which depends on the seed alone", () => {
  const images = imagesOf(...Array(12).fill([]));
  const ids = (seed, epoch) =>
    epochOf(sampleOrder(images, { kind: "online", transforms: [] }, seed), epoch, 12).map(({ image }) => image.id);
  expect(ids(1, 3).sort((a, b) => a - b)).toEqual([...images.keys()]);
  expect(new Set([ids(1, 0), ids(1, 0), ids(1, 1), ids(2, 0)].map(String)).size).toBe(3);
});

test("with by_boxes, images share an epoch by a power of their counts of targets", () => {
  const boxes = (count, crowd = false) => Array(count).fill({ box: [0, 0, 4, 4], label: 0, crowd });
  const some = [boxes(16), boxes(4), [], boxes(9, true)].map((own, id) => ({ id, boxes: own }));
  const order = sampleOrder(some, { kind: "online", transforms: [], byBoxes: 0.5 }, 0);
  const shown = Array.from({ length: 4000 }, (_, sample) => order(sample).image.id);
  const shares = some.map(({ id }) => shown.filter((each) => each === id).length / shown.length);
  expect(shares).toEqual([4, 2, 1, 1].map((part) => expect.closeTo(part / 8, 1.5)));
});
