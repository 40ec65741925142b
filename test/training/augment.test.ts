import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { drawWindow } from "../../src/training/augment/index.js";
import { adjustLevels } from "../../src/training/augment/levels.js";
import { warp } from "../../src/vision/warp.js";
import { copyWindow } from "../../src/vision/window.js";
import { frameOf, target } from "../data/support.js";

const window = { width: 48, height: 40 };
const rescale = { kind: "rescale", low: 0.7, high: 1.6 };
const rotate = { kind: "rotate", degrees: 60 };
const flip = { kind: "flip", axis: "horizontal" };
const geometric = Object.entries({
  none: [],
  rescale: [rescale],
  rotate: [rotate],
  horizontal: [flip],
  vertical: [{ kind: "flip", axis: "vertical" }],
  all: [flip, rescale, rotate, { kind: "flip", axis: "vertical" }],
});

function windows(count, frame, labelled, recipe) {
  return Array.from({ length: count }, (_, seed) => {
    const levels = new Float32Array(frame.channels * window.width * window.height);
    const boxes = drawWindow(
      frame,
      labelled,
      { window, focus: 0, transforms: [], ...recipe },
      new Random(seed),
      levels,
    );
    return { levels, boxes };
  });
}

/** The box of a filled ellipse, from its moments: it reaches two deviations each way. */
function boxOfBlob(levels) {
  const mean = (of) => levels.reduce((sum, level, at) => sum + level * of(at), 0) / levels.reduce((a, b) => a + b);
  const [[x, across], [y, down]] = [(at) => at % window.width, (at) => Math.floor(at / window.width)].map(
    (position) => {
      const middle = mean(position);
      return [middle + 0.5, 2 * Math.sqrt(mean((at) => (position(at) - middle) ** 2))];
    },
  );
  return [x - across, y - down, x + across, y + down];
}

describe.each(geometric)("transforms: %s", (_, transforms) => {
  test.each([1, 3])("boxes follow pixels in %i channels", (channels) => {
    const inEllipse = (x, y) => Math.hypot((x + 0.5 - 80) / 10, (y + 0.5 - 70) / 6) < 1;
    const frame = frameOf(
      181,
      150,
      (x, y, channel) => (channel === channels - 1 && inEllipse(x, y) ? 255 : 0),
      channels,
    );
    for (const { levels, boxes } of windows(20, frame, [target([70, 64, 90, 76], 2)], { focus: 1, transforms })) {
      expect(boxes).toMatchObject([{ label: 2, ignored: false }]);
      const [drawn, { box }] = [boxOfBlob(levels.slice(-window.width * window.height)), boxes[0]];
      drawn.forEach((edge, side) => expect(Math.abs(edge - box[side])).toBeLessThan(0.4));
      for (const axis of [0, 1]) expect(drawn[axis] + drawn[axis + 2]).toBeCloseTo(box[axis] + box[axis + 2], 0.5);
    }
  });

  test("a window stays inside a large frame", () => {
    const frame = frameOf(120, 110, (x, y) => x + y);
    const plane = window.width * window.height;
    for (const { levels } of windows(30, frame, [], { transforms })) {
      // The frame is a gentle ramp, so fill in the window's top or bottom row would show as a step.
      const steps = [0, plane - window.width].flatMap((row) =>
        Array.from({ length: window.width - 1 }, (_, x) => Math.abs(levels[row + x + 1] - levels[row + x])),
      );
      expect(255 * Math.max(...steps)).toBeLessThan(Math.SQRT2 / rescale.low + 0.01);
    }
  });

  test("a focused target is whole even in the frame's corner, or labelled over its edge", () => {
    const frame = frameOf(100, 90, () => 0);
    for (const box of [
      [-3, -2, 9, 7],
      [90.5, 80.25, 100, 90],
    ]) {
      for (const { boxes } of windows(30, frame, [target(box)], { focus: 1, transforms })) {
        expect(boxes).toMatchObject([{ ignored: false }]);
      }
    }
  });
});

describe("placement", () => {
  const coordinates = frameOf(150, 120, (x, y, channel) => [x, y, 0][channel], 3);
  const cornerOf = ({ levels }) => [0, window.width * window.height].map((at) => Math.round(255 * levels[at]));

  test("a focused target takes every position about equally", () => {
    const lefts = windows(1000, coordinates, [target([60, 50, 99, 60])], { focus: 1 }).map(
      ({ boxes }) => boxes[0].box[0],
    );
    for (let left = 0; left < 10; left++) expect(lefts.filter((x) => x === left).length / 1000).toBeCloseTo(0.1, 1);
  });

  test("corners are seen as often as the middle", () => {
    const corners = windows(2000, coordinates, [], {}).map(cornerOf);
    for (const [x, y] of [
      [0, 0],
      [149, 119],
      [0, 119],
      [75, 60],
    ]) {
      const seen = corners.filter(([left, top]) => x >= left && x < left + 48 && y >= top && y < top + 40);
      expect(Math.abs(seen.length / 2000 - (48 / 198) * (40 / 160))).toBeLessThan(0.02);
    }
  });

  test("cut boxes and crowds are ignored, and boxes outside are dropped", () => {
    const labelled = [target([60, 0, 80, 120], 0, true), target([60, 50, 75, 51], 1)];
    const outcomes = new Set();
    for (const drawn of windows(400, coordinates, labelled, {})) {
      const [left, top] = cornerOf(drawn);
      const seen = top <= 50 && top > 10 ? Math.min(75, left + 48) - Math.max(60, left) : 0;
      const found = drawn.boxes.find(({ label }) => label === 1);
      expect(found && [found.box[2] - found.box[0], found.ignored]).toEqual(seen > 0 ? [seen, seen < 14] : undefined);
      outcomes.add(found?.ignored);
    }
    expect(outcomes.size).toBe(3);
    const [{ boxes }] = windows(
      1,
      frameOf(48, 40, () => 0),
      [target([1, 2, 3, 4], 0, true)],
      { focus: 1 },
    );
    expect(boxes).toEqual([{ box: [1, 2, 3, 4], label: 0, ignored: true }]);
  });

  test("a small frame is padded as detection pads it, and never cut by a flip", () => {
    const frame = frameOf(31, 20, (x, y) => 5 * x + y);
    const padded = new Float32Array(window.width * window.height);
    copyWindow(frame, 0, 0, window, padded);
    for (const { levels } of windows(6, frame, [target([1, 2, 5, 6])], { focus: 0.5 })) expect(levels).toEqual(padded);
    for (const { levels } of windows(10, frame, [], { transforms: [flip] })) {
      expect(levels.toSorted()).toEqual(padded.toSorted());
    }
  });
});

test("zooming is bilinear with half-pixel centres", () => {
  const levels = new Float32Array(6);
  const view = { matrix: [2, 0, 0, 2], centre: [1, 0.5], size: { width: 6, height: 1 } };
  warp(
    frameOf(2, 1, (x) => 200 * x),
    view,
    levels,
  );
  expect(Array.from(levels, (level) => Math.round(255 * level))).toEqual([100, 0, 50, 150, 200, 100]);
});

describe("levels", () => {
  const twice = { low: 2, high: 2 };
  const adjusted = (levels, transforms, seed = 0) => {
    const result = Float32Array.from(levels);
    adjustLevels(result, transforms, new Random(seed));
    return [...result];
  };

  test("gain is about 0, contrast about the mean, and both are clamped", () => {
    const [gain, contrast] = [
      { kind: "gray_gain", ...twice },
      { kind: "contrast", ...twice },
    ];
    expect(adjusted([0.25, 0.75], [gain])).toEqual([0.5, 1]);
    expect(adjusted([0.125, 0.5, 0.5], [contrast])).toEqual([0, 0.625, 0.625]);
    expect(adjusted([0.1875, 0.3125], [gain, contrast])).toEqual([0.25, 0.75]);
  });

  test("brightness and noise span their ranges", () => {
    const seeds = [...Array(100).keys()];
    const shifts = seeds.map((seed) => adjusted([0.5], [{ kind: "brightness", shift: 0.2 }], seed)[0] - 0.5);
    expect([Math.min(...shifts), Math.max(...shifts)]).toEqual([expect.closeTo(-0.2, 1.5), expect.closeTo(0.2, 1.5)]);
    const deviations = seeds.map((seed) => {
      const noisy = adjusted(Array(2500).fill(0.5), [{ kind: "noise", std: 0.1 }], seed);
      return Math.hypot(...noisy.map((level) => level - 0.5)) / 50;
    });
    expect([Math.min(...deviations), Math.max(...deviations)]).toEqual([
      expect.closeTo(0, 2),
      expect.closeTo(0.1, 1.7),
    ]);
  });
});

test("invert swaps black and white in its share of the windows", () => {
  const drawn = Array.from({ length: 200 }, (_, seed) => {
    const levels = Float32Array.of(0.25, 1);
    adjustLevels(levels, [{ kind: "invert", share: 0.3 }], new Random(seed));
    return levels.join();
  });
  expect(new Set(drawn)).toEqual(new Set(["0.25,1", "0.75,0"]));
  expect(drawn.filter((levels) => levels === "0.75,0").length / 200).toBeCloseTo(0.3, 1);
});

test("decoys show an empty frame's spot enlarged, and leave a frame with a target alone", () => {
  const frame = frameOf(400, 300, (x, y) => (Math.abs(x - 300) < 2 && Math.abs(y - 100) < 2 ? 200 : 20));
  const recipe = { transforms: [{ kind: "decoys", share: 1 }] };
  const lit = ({ levels }) => levels.filter((level) => level > 0.4).length;
  const areas = windows(30, frame, [], recipe).map(lit);
  expect(Math.min(...areas)).toBeGreaterThan(4);
  expect(Math.max(...areas)).toBeGreaterThan(4 * 9);
  const labelled = [target([10, 10, 20, 20])];
  expect(windows(5, frame, labelled, recipe)).toEqual(windows(5, frame, labelled, {}));
});
