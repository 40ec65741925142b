import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { batchMaker } from "../../src/training/loading/batches.js";
import { DEFAULT_SCALING, scaleFrame, toBytes } from "../../src/vision/scaling.js";
import { folderWith, frameOf, picture, target } from "../data/support.js";
import { thermal, writeWide } from "../data/thermal.js";

const levelsOf = (frame, scaling = DEFAULT_SCALING) => {
  const { data } = scaleFrame(frame, scaling);
  return (x, y) => data[y * frame.width + x];
};

describe("min_max", () => {
  test("takes a sky of 7,950 to 0 and a 2x2 drone of 8,050 to 1", () => {
    const at = levelsOf(thermal({ "0,0": 7975 }));
    expect([at(5, 5), at(20, 10), at(21, 11), at(0, 0)]).toEqual([0, 1, 1, 0.25]);
  });

  test("centres a narrower frame in the least span, so that noise is not stretched", () => {
    const at = levelsOf(thermal(), { kind: "min_max", leastSpan: 400 });
    expect([at(5, 5), at(20, 10)]).toEqual([0.375, 0.625]);
    expect(levelsOf({ width: 2, height: 2, channels: 1, data: new Uint16Array(4).fill(300) })(0, 0)).toBe(0.5);
  });

  test.each(["0,0", "31,23", "7,0", "9,9", "22,10"])("is not moved by a stuck pixel at %s", (place) => {
    const clean = scaleFrame(thermal(), DEFAULT_SCALING).data;
    const [x, y] = place.split(",").map(Number);
    for (const count of [0, 16_383, 65_535]) {
      const { data } = scaleFrame(thermal({ [place]: count }), DEFAULT_SCALING);
      expect(data).toEqual(clean.with(y * 32 + x, count === 0 ? 0 : 1));
    }
  });

  const block = (left, top, width, height, countAt) =>
    Array.from({ length: width * height }, (_, at) => [
      `${left + (at % width)},${top + Math.floor(at / width)}`,
      countAt(at),
    ]);

  test.each([
    ["two that touch", block(5, 5, 2, 1, () => 65_535)],
    ["two of unlike heat", block(5, 5, 1, 2, (at) => [30_000, 12_000][at])],
    ["four in a corner", block(0, 0, 2, 2, (at) => 16_383 - 300 * at)],
    ["a row of five", block(3, 20, 5, 1, () => 16_383)],
    ["nine dead ones", block(10, 4, 3, 3, () => 0)],
    ["a hot one beside a dead one", block(5, 5, 2, 1, (at) => 65_535 * at)],
  ])("is not moved by a few stuck pixels: %s", (_, stuck) => {
    const [clean, at] = [levelsOf(thermal()), levelsOf(thermal(Object.fromEntries(stuck)))];
    expect([at(15, 15), at(20, 10)]).toEqual([clean(15, 15), clean(20, 10)]);
  });

  test.each([
    ["one faint pixel", { "5,5": 8350 }],
    ["a hot target of 4x4", Object.fromEntries(block(4, 4, 4, 4, () => 30_000))],
    ["a hot point that the lens has spread", { "5,5": 27_950, "4,5": 10_950, "6,5": 10_950, "5,4": 10_950 }],
  ])("clips nothing of %s", (_, counts) => {
    const frame = thermal(counts);
    const expected = Float32Array.from(frame.data, (count) => (count - 7950) / (counts["5,5"] - 7950));
    expect(scaleFrame(frame, DEFAULT_SCALING).data).toEqual(expected);
  });

  test("keeps one count apart from the next over the whole range", () => {
    const at = levelsOf(
      thermal(Object.fromEntries([...block(0, 0, 4, 4, () => 0), ...block(0, 9, 4, 4, () => 65_535), ["5,5", 7951]])),
    );
    expect((at(5, 5) - at(6, 6)) * 65_535).toBeCloseTo(1, 2);
  });

  test("gives levels from 0 to 1 for any frame", () => {
    const random = new Random(0, "frames");
    for (let round = 0; round < 500; round++) {
      const [width, height, channels] = [1 + random.below(4), 1 + random.below(4), random.chance(0.5) ? 1 : 3];
      const data = Uint16Array.from({ length: width * height * channels }, () => [0, 8000, 65_535][random.below(3)]);
      const levels = scaleFrame({ width, height, channels, data }, DEFAULT_SCALING).data;
      expect(levels.every((level) => level >= 0 && level <= 1)).toBe(true);
    }
  });
});

test("levels takes the same counts to 0 and 1 in every frame, and clamps the rest", () => {
  const at = levelsOf(thermal({ "0,0": 100, "1,1": 9000 }), { kind: "levels", low: 7900, high: 8100 });
  expect([at(5, 5), at(20, 10), at(0, 0), at(1, 1)]).toEqual([0.25, 0.75, 0, 1]);
});

test("an 8-bit frame is never stretched", () => {
  const frame = frameOf(4, 4, (x) => 100 + x);
  expect(toBytes(scaleFrame(frame, DEFAULT_SCALING))).toEqual(frame.data);
});

test.each([[[]], [[{ kind: "rescale", low: 0.7, high: 1.4 }]]])(
  "in training, a frame is scaled whole before it is cropped, and matches its 8-bit twin: %j",
  async (transforms) => {
    const folder = folderWith();
    const bytes = frameOf(32, 24, (x, y) => (x < 2 ? 255 * (y < 12) : 100 + x + y));
    await picture(bytes).toFile(join(folder, "8.png"));
    await writeWide(
      { ...bytes, data: Uint16Array.from(bytes.data, (byte) => 7000 + 3 * byte) },
      join(folder, "16.png"),
    );
    const windowsOf = async (name) => {
      const images = [{ id: 1, path: join(folder, name), width: 32, height: 24, boxes: [target([20, 10, 22, 12])] }];
      const plan = { batch: 4, window: { width: 8, height: 32 }, focus: 1, augment: { kind: "online", transforms } };
      const { image } = await batchMaker({ images, plan, channels: 1, scaling: DEFAULT_SCALING, seed: 0 }, 1e6)(0);
      return [...image.data];
    };
    expect(await windowsOf("16.png")).toEqual((await windowsOf("8.png")).map((level) => expect.closeTo(level, 6)));
  },
);
