import { expect, test } from "vitest";
import { Random } from "../../../src/base/random.js";
import { anchorGrid } from "../../../src/graph/boxes/geometry.js";
import { truthInputs, TruthState } from "../../../src/graph/boxes/match.js";
import { matchInside } from "../../../src/graph/boxes/match-inside.js";
import * as ir from "../../../src/graph/ir/index.js";
import { ENGINES, needEngine, runOnce } from "../../support/engines.js";
import { tensor } from "../../support/numbers.js";

const [WIDTH, HEIGHT, WINDOWS, BOXES] = [64, 48, 30, 4];
const levels = [4, 8, 16].map((stride) => ({
  grid: { width: WIDTH / stride, height: HEIGHT / stride },
  stride,
  shapes: [{ width: stride, height: stride }],
}));
const cells = levels.flatMap(({ grid, stride }, level) =>
  Array.from({ length: grid.width * grid.height }, (_, at) => {
    return { x: ((at % grid.width) + 0.5) * stride, y: (Math.floor(at / grid.width) + 0.5) * stride, stride, level };
  }),
);

// Whole pixels put many points exactly on a side, a radius or a limit. The first window is empty sky.
const random = new Random(0, "boxes");
const windows = Array.from({ length: WINDOWS }, (_, window) =>
  Array.from({ length: BOXES }, () => {
    const [width, height] = [1 + random.below(40), 1 + random.below(30)];
    const [x, y] = [random.below(WIDTH - width), random.below(HEIGHT - height)];
    const state = window === 0 ? "padding" : ["real", "real", "real", "ignored", "padding"][random.below(5)];
    return { box: [x, y, x + width, y + height], area: width * height, state };
  }),
);

/** The number, from 1, of the box that a cell learns; 0 for background, and -1 where it takes no part. */
function targetOf({ x, y, stride, level }, boxes, { radius, limits }) {
  const claiming = boxes.filter(({ box: [x1, y1, x2, y2], state }) => {
    const sides = [x - x1, y - y1, x2 - x, y2 - y];
    const central = Math.max(Math.abs(x - (x1 + x2) / 2), Math.abs(y - (y1 + y2) / 2)) < radius * stride;
    const suited = limits.length === 0 || limits.filter((limit) => Math.max(...sides) > limit).length === level;
    return state === "real" && Math.min(...sides) > 0 && central && suited;
  });
  if (claiming.length > 0) return 1 + boxes.indexOf(claiming.sort((a, b) => a.area - b.area)[0]);
  const shared = (at, low, high) => Math.max(0, Math.min(high, at + stride / 2) - Math.max(low, at - stride / 2));
  const excuses = ({ box, area, state }) =>
    state === "ignored" && 2 * shared(x, box[0], box[2]) * shared(y, box[1], box[3]) >= Math.min(area, stride ** 2);
  return boxes.some(excuses) ? -1 : 0;
}

test.for(ENGINES)("each cell learns the smallest box that FCOS's rules allow, on %s", async (engine, context) => {
  needEngine(context, engine);
  const rules = { limited: { radius: 1.5, limits: [10, 18] }, free: { radius: 100, limits: [] } };
  const outputs = Object.entries(rules).map(([name, rule]) => {
    const { valid, classes } = matchInside(anchorGrid(levels), levels, truthInputs(WINDOWS, BOXES), rule);
    return [name, ir.where(valid, classes, -1)];
  });
  const perBox = (columns, value) =>
    tensor(
      windows.flatMap((boxes) => boxes.flatMap(value)),
      [WINDOWS, BOXES, columns],
    );
  const found = await runOnce(engine, Object.fromEntries(outputs), {
    truth_boxes: perBox(4, ({ box }) => box),
    truth_labels: perBox(1, (_, row) => row),
    truth_state: perBox(1, ({ state }) => TruthState[state]),
  });
  for (const [name, rule] of Object.entries(rules)) {
    const expected = windows.flatMap((boxes) => cells.map((cell) => targetOf(cell, boxes, rule)));
    expect(new Set(expected).size).toBe(BOXES + 2);
    expect(found[name].data.join(), name).toBe(expected.join());
  }
});
