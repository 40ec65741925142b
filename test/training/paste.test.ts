import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { drawWindow } from "../../src/training/augment/index.js";
import { donorsOf } from "../../src/training/augment/paste.js";
import { findSpots } from "../../src/training/augment/spots.js";

const window = { width: 96, height: 96 };

/** A frame whose `background` has squares of 4×4 pixels added at [x, y, counts]. */
function frameOf(background, squares = [], channels = 1) {
  const data = new Uint8Array(160 * 120 * channels).map((_, at) => {
    const [x, y] = [Math.floor(at / channels) % 160, Math.floor(at / channels / 160)];
    const square = squares.find(([left, top]) => x >= left && x < left + 4 && y >= top && y < top + 4);
    return background(x, y) + (square?.[2] ?? 0);
  });
  return { width: 160, height: 120, channels, data };
}

const labelled = (box, label = 0) => ({ box, label, crowd: false });
/** A bright target and a dark bird, on a sky that brightens downward. */
const donor = (channels = 1) => ({
  frame: frameOf(
    (_, y) => 70 + y,
    [
      [40, 40, 102],
      [106, 66, -51],
    ],
    channels,
  ),
  boxes: [labelled([36, 38, 48, 46], 1)],
});

const bird = () => ({ frame: frameOf((_, y) => 70 + y, [[106, 66, -51]]), boxes: [] });

function pasted(frame, from, counts, others = []) {
  const recipe = { window, focus: 0, transforms: [...others, { kind: "paste", ...counts }], donors: donorsOf([from]) };
  return Array.from({ length: 30 }, (_, seed) => {
    const levels = new Float32Array(frame.channels * 96 * 96);
    return { boxes: drawWindow(frame, [], recipe, new Random(seed), levels), levels };
  });
}

test("spots are the small things that stand out, not edges or texture", () => {
  expect(findSpots(bird().frame).map(({ box }) => box)).toEqual([[96, 56, 120, 80]]);
  expect(findSpots(frameOf((_, y) => (y < 60 ? 30 : 220)))).toEqual([]);
  expect(findSpots(frameOf((x, y) => ((x >> 2) % 2) * ((y >> 2) % 2) * 200))).toEqual([]);
});

test.for([1, 3])("in %i channels, a pasted target keeps its contrast and class, and leaves no seam", (channels) => {
  const windows = pasted(
    frameOf(() => 51, [], channels),
    donor(channels),
    { targets: 2, distractors: 0 },
  );
  expect(new Set(windows.map(({ boxes }) => boxes.length))).toEqual(new Set([0, 1, 2]));
  for (const { boxes, levels } of windows) {
    const expected = new Uint8Array(levels.length).fill(51);
    for (const { box, label, ignored } of boxes) {
      expect([box[2] - box[0], box[3] - box[1], label, ignored]).toEqual([12, 8, 1, false]);
      for (let row = 0; row < 4 * channels; row++) {
        const start = (Math.floor(row / 4) * 96 + box[1] + 2 + (row % 4)) * 96 + box[0] + 4;
        expected.fill(153, start, start + 4);
      }
    }
    expect(Uint8Array.from(levels, (level) => Math.round(255 * level)).join()).toBe(expected.join());
  }
});

test("a zoomed, turned and mirrored target is centred in its box", () => {
  const moves = [
    { kind: "rescale", low: 0.7, high: 1.6 },
    { kind: "rotate", degrees: 30 },
    { kind: "flip", axis: "horizontal" },
  ];
  const windows = pasted(
    frameOf(() => 51),
    donor(),
    { targets: 1, distractors: 0 },
    moves,
  );
  const filled = windows.filter(({ boxes }) => boxes.length > 0);
  expect(filled.length).toBeGreaterThan(5);
  for (const { boxes, levels } of filled) {
    const mean = (of) =>
      levels.reduce((sum, level, at) => sum + (level - 0.2) * of(at), 0) /
      levels.reduce((sum, level) => sum + level - 0.2, 0);
    const [x1, y1, x2, y2] = boxes[0].box;
    expect(mean((at) => (at % 96) + 0.5)).toBeCloseTo((x1 + x2) / 2, 1);
    expect(mean((at) => Math.floor(at / 96) + 0.5)).toBeCloseTo((y1 + y2) / 2, 1);
  }
});

test("distractors are pasted with no box, and come only from frames that have none", () => {
  const windows = pasted(
    frameOf(() => 102),
    bird(),
    { targets: 0, distractors: 3 },
  );
  expect(windows.flatMap(({ boxes }) => boxes)).toEqual([]);
  const counts = new Set(windows.flatMap(({ levels }) => [...new Set(levels)].map((level) => Math.round(255 * level))));
  expect(counts).toEqual(new Set([51, 102]));
  expect(donorsOf([donor()]).spots).toEqual([]);
});

test.for([
  ["on white", frameOf(() => 250), donor()],
  ["on clutter", frameOf((x, y) => (((x >> 1) + (y >> 2)) % 3) * 60), donor()],
  ["with a neighbour", frameOf(() => 51), { ...donor(), boxes: [...donor().boxes, labelled([46, 40, 56, 48])] }],
  ["from a crowd", frameOf(() => 51), { ...donor(), boxes: [{ ...donor().boxes[0], crowd: true }] }],
])("no target is pasted %s", ([, frame, from]) => {
  expect(pasted(frame, from, { targets: 2, distractors: 0 }).flatMap(({ boxes }) => boxes)).toEqual([]);
});

test("a labelled distractor is mostly brought to a target's size, and gets no box", () => {
  const large = (x, y) => (Math.abs(x - 79.5) < 16 && Math.abs(y - 59.5) < 16 ? 200 : 51);
  const aircraft = { frame: frameOf(large), boxes: [], distractors: [{ box: [60, 40, 100, 80] }] };
  const recipe = { window, focus: 0, transforms: [{ kind: "paste", targets: 0, distractors: 1 }] };
  const areas = Array.from({ length: 200 }, (_, seed) => {
    const [levels, donors] = [new Float32Array(96 * 96), donorsOf([aircraft, donor()])];
    const sky = frameOf(() => 51);
    expect(drawWindow(sky, [], { ...recipe, donors }, new Random(seed), levels)).toEqual([]);
    return levels.filter((level) => level > 0.5).length;
  }).filter((area) => area > 0);
  // The target's box has 96 pixels, and the aircraft fills 64% of its own. Sides then vary from 0.8 to 2.4 times.
  const disguised = areas.filter((area) => area !== 32 * 32);
  expect(disguised.length / areas.length).toBeCloseTo(0.7, 0.7);
  expect(Math.min(...disguised)).toBeGreaterThan(30);
  expect(Math.max(...disguised)).toBeLessThan(380);
});
