import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { withChannels } from "../../src/vision/frame.js";
import { planTiles } from "../../src/vision/tiles.js";
import { searchEnlarged, windowFor } from "../../src/vision/whole.js";
import { findRectangles, frameWith, modelOf } from "../support/rectangles.js";

const MODEL = { width: 320, height: 256 };

test.for([
  [[320, 256], undefined, 1],
  [[96, 96], undefined, 1],
  [[401, 256], undefined, 2],
  [[384, 200], [384, 256], 1],
  [[1920, 1080], [1920, 1080], 1],
  [[3840, 2160], [1952, 1112], 4],
])("a frame of %j takes a window of %j", ([[width, height], sides, passes]) => {
  const window = windowFor({ width, height }, MODEL);
  expect(window && [window.width, window.height]).toEqual(sides);
  expect(planTiles({ width, height }, window ?? MODEL)).toHaveLength(passes);
});

test.for([
  [3, 0],
  [24, 12],
])("with %i targets, all are found, in %i tiles", async ([count, tiles]) => {
  const boxes = Array.from({ length: count }, (_, at) => {
    const [x, y] = [10 + 40 * (at % 6), 10 + 40 * Math.floor(at / 6)];
    return [x, y, x + 4, y + 4];
  });
  const calls = [];
  // As a real one does, it gives a weak box when it has room.
  const modelAt = ({ width, height }) =>
    modelOf(width, height, (pixels) => {
      calls.push(width);
      const found = findRectangles(pixels, width).map((box) => ({ box, score: 0.75, label: 0 }));
      return [...found, { box: [1, 1, 3, 3], score: 0.01, label: 0 }];
    });
  const tiled = modelAt({ width: 100, height: 80 });
  const { detections } = await searchEnlarged(tiled, frameWith(248, 160, boxes), (size) => modelAt(size).run);
  const reported = detections.filter(({ score }) => score > 0.5).map(({ box }) => box.join());
  expect(reported.sort()).toEqual(boxes.map(String).sort());
  expect(calls).toEqual([248, ...Array(tiles).fill(100)]);
});

test("luma is the same four pixels at a time, at any length and offset", () => {
  const random = new Random(0, "colours");
  for (let width = 1; width < 14; width++) {
    const data = new Uint8Array(3 * width + 1).map(() => random.below(256)).subarray(1);
    data.fill(255, 0, 3);
    const grey = (levels) => [...withChannels({ width, height: 1, channels: 3, data: levels }, 1).data];
    expect(grey(data)).toEqual(grey(Uint16Array.from(data)));
    expect(grey(data)[0]).toBe(255);
  }
});
