import { expect, test } from "vitest";
import { Random } from "../../../src/base/random.js";
import { anchorGrid } from "../../../src/graph/boxes/geometry.js";
import { matchByIou, matchFields, matchNearest, truthInputs, TruthState } from "../../../src/graph/boxes/match.js";
import { matchInside } from "../../../src/graph/boxes/match-inside.js";
import { positivesOf } from "../../../src/training/learnability/positives.js";
import { runOnce } from "../../support/engines.js";
import { tensor } from "../../support/numbers.js";

const [WIDTH, HEIGHT, WINDOWS, BOXES] = [64, 48, 150, 5];
const level = (stride, ...shapes) => ({
  grid: { width: WIDTH / stride, height: HEIGHT / stride },
  stride,
  shapes: shapes.map(([width, height]) => ({ width, height })),
});
const levels = [level(4, [3, 3]), level(8, [14, 9], [6, 10]), level(8, [14, 9]), level(16, [27, 19], [2, 2])];

// In quarter pixels, which float32 holds exactly, and which make many ties. Some boxes are labelled twice.
const random = new Random(0, "boxes");
const span = (length) => {
  const side = 1 + random.below(random.chance(0.7) ? 60 : 4 * length);
  const start = random.below(4 * length - side + 1);
  return [start / 4, (start + side) / 4];
};
const windows = Array.from({ length: WINDOWS }, () => {
  const boxes = Array.from({ length: BOXES }, () => [span(WIDTH), span(HEIGHT)]).map(([x, y]) => [
    x[0],
    y[0],
    x[1],
    y[1],
  ]);
  return random.chance(0.2) ? boxes.with(3, boxes[1]) : boxes;
});

test.each([
  { kind: "iou", positive: 0.7, negative: 0.2, keepBest: true },
  { kind: "iou", positive: 0.31, negative: 0.2, keepBest: true },
  { kind: "iou", positive: 0.7, negative: 0.2, keepBest: true, bestOn: 2 },
  { kind: "iou", positive: 0.31, negative: 0.2, keepBest: true, bestOn: 3 },
  { kind: "iou", positive: 0.11, negative: 0.1, keepBest: false },
  { kind: "nearest", count: 1 },
  { kind: "nearest", count: 13 },
  { kind: "nearest", count: 1000 },
  { kind: "fields", count: 1 },
  { kind: "fields", count: 7 },
  { kind: "inside", radius: 1.5, limits: [6, 12, 20] },
  { kind: "inside", radius: 100, limits: [] },
])("every anchor goes to the box that the graph gives it: %j", async (rule) => {
  const [anchors, truth] = [anchorGrid(levels), truthInputs(WINDOWS, BOXES)];
  const matches = {
    iou: () => matchByIou(anchors, truth, rule, undefined, levels),
    nearest: () => matchNearest(anchors, truth, rule.count),
    fields: () => matchFields(anchors, truth, rule.count),
    inside: () => matchInside(anchors, levels, truth, rule),
  }[rule.kind]();
  // Each box is a class of its own, so that an anchor's class names its box.
  const perBox = (value) =>
    tensor(
      windows.flatMap((boxes) => boxes.map((_, row) => value(row))),
      [WINDOWS, BOXES, 1],
    );
  const feeds = {
    truth_boxes: tensor(windows.flat(2), [WINDOWS, BOXES, 4]),
    truth_labels: perBox((row) => row),
    truth_state: perBox(() => TruthState.real),
  };
  const { classes } = await runOnce("onnx", { classes: matches.classes }, feeds);

  const rows = classes.shape[1];
  expect(classes.data.filter((owner) => owner > 0).length).toBeGreaterThan(WINDOWS * 3);
  windows.forEach((boxes, slot) => {
    const owners = Array(rows).fill(0);
    positivesOf({ rule, levels }, boxes).forEach((own, row) => own.forEach(({ anchor }) => (owners[anchor] = row + 1)));
    expect(owners.join(""), JSON.stringify(boxes)).toBe(classes.data.subarray(slot * rows, (slot + 1) * rows).join(""));
  });
});
