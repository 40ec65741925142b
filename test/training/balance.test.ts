/** Weighted against direct augmentation at 1:3, on the boxes that an epoch shows after their transforms. */
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { openSplit } from "../../src/data/open.js";
import { compile } from "../../src/language/files.js";
import { packagePath } from "../../src/system/paths.js";
import { drawMatrix } from "../../src/training/augment/draw-view.js";
import { sampleOrder, samplesPerEpoch } from "../../src/training/loading/epochs.js";
import { mappedRadii } from "../../src/vision/view.js";
import { target } from "../data/support.js";

const weighted = compile(packagePath("specs/fusion.suav")).plan.augment;
const direct = { ...weighted, balance: [] };

function shownSizes(images, augment) {
  const order = sampleOrder(images, augment, 0);
  return Array.from({ length: samplesPerEpoch(images, { augment }) }, (_, sample) => {
    const { image, transformed } = order(sample);
    const matrix = drawMatrix(transformed ? augment.transforms : [], new Random(0, "balance", sample));
    return image.boxes.map(({ box }) => mappedRadii(matrix, box).map((radius) => 2 * radius));
  }).flat();
}

/** `bins` is how many equally full bins would have this histogram's entropy; `peak`, the fullest one's percentage. */
function flatness(values, step) {
  const counts = new Map();
  for (const bin of values.map((value) => Math.floor(value / step + 1e-6))) counts.set(bin, (counts.get(bin) ?? 0) + 1);
  const shares = [...counts.values()].map((count) => count / values.length);
  const entropy = -shares.reduce((sum, share) => sum + share * Math.log(share), 0);
  return { bins: Number(Math.exp(entropy).toFixed(1)), peak: Number((100 * Math.max(...shares)).toFixed(1)) };
}

function compare(images) {
  expect(weighted.ratio).toBe(3);
  const [before, after] = [direct, weighted].map((augment) => shownSizes(images, augment));
  const features = { width: [([width]) => width, 1], aspect: [([width, height]) => width / height, 0.1] };
  return Object.entries(features).map(([name, [measure, step]]) => {
    const [plain, balanced] = [before, after].map((sizes) => flatness(sizes.map(measure), step));
    expect(balanced.bins).toBeGreaterThan(plain.bins);
    expect(balanced.peak).toBeLessThan(plain.peak);
    return `${name}: ${plain.bins} to ${balanced.bins} bins, peak ${plain.peak}% to ${balanced.peak}%`;
  });
}

test("weighting flattens both histograms of made-up boxes", () => {
  const random = new Random(0, "boxes");
  const images = Array.from({ length: 2000 }, (_, id) => {
    const width = Math.round(20 * Math.exp(0.25 * random.normal()));
    return { id, boxes: [target([0, 0, width, width / (1.6 * Math.exp(0.15 * random.normal()))])] };
  });
  expect(compare(images)).toMatchInlineSnapshot(`
    [
      "width: 20.7 to 33.1 bins, peak 7.9% to 6.5%",
      "aspect: 9.6 to 15.4 bins, peak 16.5% to 13.1%",
    ]
  `);
});

test("weighting flattens both histograms of halmstad-ir", async (context) => {
  const folder = packagePath("../shared/data/halmstad-ir");
  if (!existsSync(folder)) context.skip("../shared/data/halmstad-ir is absent");
  expect(compare((await openSplit(folder, "train")).images)).toMatchInlineSnapshot(`
    [
      "width: 22.6 to 36.8 bins, peak 8.9% to 4.9%",
      "aspect: 11 to 13.9 bins, peak 16.3% to 11.4%",
    ]
  `);
});
