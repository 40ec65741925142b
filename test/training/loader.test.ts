import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { batchMaker, truthCapacity } from "../../src/training/loading/batches.js";
import { openLoader } from "../../src/training/loading/loader.js";
import { DEFAULT_SCALING } from "../../src/vision/scaling.js";
import { folderWith, frameOf, picture, refusal, target } from "../data/support.js";

async function sourceOf(boxesByImage, plan = {}) {
  const folder = folderWith();
  const images = boxesByImage.map((boxes, id) => ({
    id,
    path: join(folder, `${id}.png`),
    width: 24,
    height: 16,
    boxes,
  }));
  for (const { id, path } of images) await picture(frameOf(24, 16, (x, y) => 51 * (id + 1) + x * y)).toFile(path);
  const plain = {
    batch: 2,
    window: { width: 24, height: 16 },
    focus: 0.5,
    augment: { kind: "online", transforms: [] },
  };
  return { images, plan: { ...plain, ...plan }, channels: 1, scaling: DEFAULT_SCALING, seed: 5 };
}

function open(source, firstStep, workers) {
  const loader = openLoader(source, firstStep, workers);
  onTestFinished(() => loader.close());
  return loader;
}

test("the truth's capacity fits the fullest image, and is never 0", () => {
  expect(truthCapacity([{ boxes: [] }], { transforms: [] })).toBe(1);
  expect(truthCapacity([{ boxes: [] }, { boxes: Array(700) }], { transforms: [] })).toBe(700);
});

test("a mosaic's four tiles show four frames, each under its own boxes", async () => {
  const source = await sourceOf(
    [0, 1, 2, 3].map((label) => [target([8, 6, 11, 9], label)]),
    {
      batch: 4,
      focus: 1,
      augment: { kind: "online", transforms: [{ kind: "mosaic", share: 0.999 }] },
    },
  );
  const { image, truth_boxes: boxes, truth_labels: labels, truth_state: state } = await batchMaker(source, 1e6)(0);
  expect([...state.data]).toEqual(Array(16).fill(1));
  for (let row = 0; row < 16; row++) {
    const [x, y] = boxes.data.subarray(4 * row);
    const level = image.data[(Math.floor(row / 4) * 16 + y) * 24 + x];
    expect(Math.round(255 * level)).toBe((51 * (labels.data[row] + 1) + 8 * 6) % 256);
  }
  expect([...labels.data.subarray(0, 4)].sort()).toEqual([0, 1, 2, 3]);
});

test("a batch holds real, ignored and padding rows", async () => {
  const source = await sourceOf([[target([1, 2, 5, 6], 3), target([8, 8, 12, 10], 1, true)], []]);
  const batch = await batchMaker({ ...source, channels: 3 }, 1e6)(0);
  expect(Object.values(batch).map(({ shape }) => shape.join("x"))).toEqual(["2x3x16x24", "2x2x4", "2x2x1", "2x2x1"]);
  const full = batch.image.data[0] === Math.fround(0.2) ? 0 : 1;
  const rowsOf = (slot) =>
    [batch.truth_boxes, batch.truth_labels, batch.truth_state].map(({ data }) =>
      data.slice((slot * data.length) / 2, ((slot + 1) * data.length) / 2).join(),
    );
  expect(rowsOf(full)).toEqual(["1,2,5,6,8,8,12,10", "3,1", "1,2"]);
  expect(rowsOf(1 - full)).toEqual(["0,0,1,1,0,0,1,1", "0,0", "0,0"]);
});

test("batches depend on seed and step, not on workers, the first step or the cache", async () => {
  const transforms = [
    { kind: "rescale", low: 0.8, high: 1.3 },
    { kind: "noise", std: 0.1 },
  ];
  const plan = { window: { width: 8, height: 8 }, augment: { kind: "online", transforms } };
  const source = await sourceOf([[target([4, 4, 8, 7])], [], [target([15, 9, 20, 12])]], plan);
  const uncached = batchMaker(source, 1);
  for (const [firstStep, workers] of [
    [0, 1],
    [3, 2],
  ]) {
    const loader = open(source, firstStep, workers);
    for (let step = firstStep; step < 8; step++) expect(await loader.next()).toEqual(await uncached(step));
  }
  expect(await batchMaker({ ...source, seed: 6 }, 1)(0)).not.toEqual(await uncached(0));
});

test("a worker's UserError reaches the caller, and closing twice is harmless", async () => {
  const source = await sourceOf([[]]);
  const loader = open({ ...source, images: [{ ...source.images[0], width: 48 }] }, 0, 1);
  const error = await refusal(loader.next());
  expect(error.message).toContain("0.png is 24x16, but its label file says 48x16");
  expect(error.hint).toContain("resized");
  await loader.close();
  await expect(loader.next()).rejects.toThrow("the loader is closed");
});
