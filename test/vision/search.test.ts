import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import type { Box } from "../../src/vision/box.js";
import { passes, searchFrame, searchFrames } from "../../src/vision/search.js";
import { mergeTiles, planTiles } from "../../src/vision/tiles.js";
import { findRectangles, frameWith, modelOf, rectangleModel } from "../support/rectangles.js";

const at = (x, y, width, height): Box => [x, y, x + width, y + height];
const leftToRight = (detections) => detections.map(({ box }) => box).sort((a, b) => a[0] - b[0] || a[1] - b[1]);

describe("a frame that fits", () => {
  test("of the model's size gives the model's output, overlaps, ties and weak boxes included", async () => {
    const output = [
      { box: at(10.25, 10, 8, 8), score: 0.75, label: 0 },
      { box: at(11, 10, 8, 8), score: 0.75, label: 0 },
      { box: at(64, 40, 0, 8), score: 0.25, label: 0 },
      { box: at(0, 0, 64, 48), score: 2 ** -30, label: 0 },
    ];
    const model = modelOf(64, 48, () => output);
    expect(await searchFrame(model, frameWith(64, 48, []))).toEqual(output);
  });

  test("and is smaller sits at the top left; boxes are clipped, or dropped if centred in the padding", async () => {
    const model = modelOf(64, 64, (pixels) =>
      [...findRectangles(pixels, 64), at(34, 20, 8, 4), at(38, 5, 8, 4), at(5, 29, 4, 4)].map((box) => ({
        box,
        score: 0.5,
        label: 0,
      })),
    );
    const found = await searchFrame(model, frameWith(40, 30, [at(3, 4, 6, 5)]));
    expect(leftToRight(found)).toEqual([at(3, 4, 6, 5), at(34, 20, 6, 4)]);
  });
});

describe.each([
  [64, 64, 150, 131],
  [96, 64, 97, 140],
  [128, 96, 250, 180],
  [320, 256, 641, 479],
])("a %ix%i model on a %ix%i frame", (tileWidth, tileHeight, width, height) => {
  const model = rectangleModel(tileWidth, tileHeight);
  /** Places along the diagonal, which crosses every seam; the large frame takes every third. */
  function* sweep(boxWidth, boxHeight) {
    const steps = Math.max(width - boxWidth, height - boxHeight);
    for (let step = 0; step <= steps; step += width > 600 ? 3 : 1) {
      yield [Math.round((step * (width - boxWidth)) / steps), Math.round((step * (height - boxHeight)) / steps)];
    }
  }

  test.each([
    [6, 4],
    [24, 15],
  ])("gives one whole box for a %ix%i target anywhere", async (boxWidth, boxHeight) => {
    for (const [x, y] of sweep(boxWidth, boxHeight)) {
      const box = at(x, y, boxWidth, boxHeight);
      const score = x === 0 || y === 0 || box[2] === width || box[3] === height ? expect.any(Number) : 0.75;
      expect(await searchFrame(model, frameWith(width, height, [box]))).toEqual([{ box, score, label: 0 }]);
    }
  });

  test("gives a box each for targets 2 px apart", async () => {
    for (const [x, y] of sweep(22, 14)) {
      const boxes = [at(x, y, 6, 6), at(x, y + 8, 6, 6), at(x + 8, y, 14, 9)];
      expect(leftToRight(await searchFrame(model, frameWith(width, height, boxes)))).toEqual(boxes);
    }
  });
});

test("any target up to three quarters of a tile gives one whole box, at any frame size", async () => {
  const axis = fc
    .record({ tile: fc.integer({ min: 64, max: 200 }), frame: fc.integer({ min: 20, max: 420 }) })
    .chain(({ tile, frame }) =>
      fc
        .integer({ min: 1, max: Math.min(Math.floor(frame / 2), Math.floor(tile * 0.75)) })
        .chain((length) => fc.nat(frame - length).map((start) => ({ tile, frame, length, start }))),
    );
  await fc.assert(
    fc.asyncProperty(axis, axis, fc.integer({ min: 1, max: 3 }), async (x, y, batch) => {
      const box = at(x.start, y.start, x.length, y.length);
      const found = await searchFrame(rectangleModel(x.tile, y.tile, batch), frameWith(x.frame, y.frame, [box]));
      expect(leftToRight(found)).toEqual([box]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("tiles that place a target's edges differently still give one box", async () => {
  const random = new Random(1, "jitter");
  const model = modelOf(64, 64, (pixels) =>
    findRectangles(pixels, 64).map((box) => ({
      box: box.map((edge) => edge + random.between(-0.75, 0.75)),
      score: random.between(0.5, 1),
      label: 0,
    })),
  );
  for (let x = 30; x < 66; x++) {
    for (let y = 40; y < 52; y++) {
      const found = await searchFrame(model, frameWith(96, 96, [at(x, y, 6, 6)]));
      expect(found).toHaveLength(1);
      found[0].box.forEach((edge, side) => expect(Math.abs(edge - at(x, y, 6, 6)[side])).toBeLessThan(0.76));
    }
  }
});

describe("merging", () => {
  const frame = { width: 96, height: 64 };
  const tiles = planTiles(frame, { width: 64, height: 64 });
  const seen = (box, score, label = 0) => ({ box, score, label });

  test("keeps two classes in one place", () => {
    const [drone, bird] = [seen(at(45, 9, 6, 6), 0.5), seen(at(45, 9, 6, 6), 0.75, 1)];
    expect(mergeTiles(frame, tiles, [[drone], [bird]], 0.5)).toEqual([bird, drone]);
  });

  test("keeps overlapping targets that the model kept apart, once each", () => {
    const [left, right] = [at(41, 9, 10, 10), at(45, 9, 10, 10)];
    const found = [
      [seen(left, 0.9), seen(right, 0.6)],
      [seen(right, 0.8), seen(left, 0.7)],
    ];
    expect(leftToRight(mergeTiles(frame, tiles, found, 0.5))).toEqual([left, right]);
  });

  test("lets no weak box move a whole one", () => {
    const strong = seen(at(44, 9, 8, 8), 0.9);
    expect(mergeTiles(frame, tiles, [[strong], [seen(at(43, 8, 11, 11), 0.01)]], 0.5)).toEqual([strong]);
  });
});

test("frames share batches, and keep their own boxes", async () => {
  const model = rectangleModel(64, 64, 4);
  let runs = 0;
  const counting = { ...model, run: (image) => (runs++, model.run(image)) };
  const boxes = [[at(1, 2, 6, 6)], [], [at(80, 20, 6, 6)], [at(9, 9, 4, 4)]];
  const frames = [64, 64, 96, 20].map((width, index) => frameWith(width, 64, boxes[index]));
  expect((await searchFrames(counting, frames)).map(leftToRight)).toEqual(boxes);
  expect(runs).toBe(2);
});

test("a NaN from the model is an error, never an empty sky", async () => {
  const model = modelOf(64, 64, () => [{ box: at(1, 1, 4, 4), score: NaN, label: 0 }]);
  await expect(searchFrame(model, frameWith(64, 64, []))).rejects.toThrow("NaN");
});

test("a frame with other channels than the model's is refused", async () => {
  const model = { ...rectangleModel(64, 64), channels: 3 };
  await expect(searchFrame(model, frameWith(64, 64, []))).rejects.toThrow("takes 3-channel frames");
});

test("the threshold is compared in float32", () => {
  expect(passes({ score: Math.fround(0.7) }, 0.7)).toBe(true);
  expect(passes({ score: Math.fround(0.7) - 2 ** -24 }, 0.7)).toBe(false);
});
