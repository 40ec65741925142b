import { describe, expect, test } from "vitest";
import { selectionFault } from "../../../src/export/selection-check.js";
import { selectBest } from "../../../src/graph/boxes/select.js";
import * as ir from "../../../src/graph/ir/index.js";
import { ENGINES, needEngine, runOnce } from "../../support/engines.js";
import { tensor } from "../../support/numbers.js";

const FRAME = { width: 100, height: 100 };
const RULE = { threshold: 0.5, nmsIou: 0.5, candidates: 6, keep: 5 };
const [A, NEAR_A, B, C] = [
  [0, 0, 10, 10],
  [1, 0, 11, 10],
  [50, 50, 60, 60],
  [80, 80, 90, 90],
];
// Two classes. A and its neighbour tie in class 0, where the lower index must win.
const SCORES = [0.75, 0.0625, 0.75, 0.5, 0.25, 0.03125, 0.015625, 0.125];
const dense = { boxes: tensor([A, NEAR_A, B, C].flat(), [1, 4, 4]), scores: tensor(SCORES, [1, 4, 2]) };
const expected = {
  boxes: tensor([A, NEAR_A, B, C, [0, 0, 0, 0]].flat(), [1, 5, 4]),
  scores: tensor([0.75, 0.5, 0.25, 0.125, 0], [1, 5]),
  labels: { shape: [1, 5], data: Int32Array.of(0, 1, 0, 1, 0) },
  count: { shape: [1], data: Int32Array.of(2) },
};
const selection = (batch) =>
  selectBest(ir.input("boxes_in", [batch, 4, 4]), ir.input("scores_in", [batch, 4, 2]), FRAME, RULE);

describe.each(ENGINES)("on the %s engine", (engine) => {
  test("NMS works within a class, ties go to the lower index, and the rest is padded", async (context) => {
    needEngine(context, engine);
    expect(await runOnce(engine, selection(1), { boxes_in: dense.boxes, scores_in: dense.scores })).toEqual(expected);
  });

  test("with a threshold for each class, the boxes that pass come first", async (context) => {
    needEngine(context, engine);
    const rule = { ...RULE, thresholds: [0.25, 0.6] };
    const graph = selectBest(ir.input("boxes_in", [1, 4, 4]), ir.input("scores_in", [1, 4, 2]), FRAME, rule);
    const results = await runOnce(engine, graph, { boxes_in: dense.boxes, scores_in: dense.scores });
    const [scores, labels, count] = [results.scores, results.labels, results.count].map(({ data }) => [...data]);
    expect([scores, labels, count]).toEqual([[0.75, 0.25, 0.5, 0.125, 0], [0, 0, 1, 1, 0], [2]]);
    expect(selectionFault(dense, results, rule)).toBeUndefined();
    expect(selectionFault(dense, expected, rule)).toMatch("not best first");
  });

  test("the images of a batch do not meet", async (context) => {
    needEngine(context, engine);
    const results = await runOnce(engine, selection(engine === "onnx" ? ir.ANY_BATCH : 2), {
      boxes_in: tensor([A, A, A, A, A, NEAR_A, B, C].flat(), [2, 4, 4]),
      scores_in: tensor([1, 0, 1, 0, 1, 0, 1, 0, ...SCORES], [2, 4, 2]),
    });
    expect([...results.scores.data]).toEqual([1, 0, 0, 0, 0, ...expected.scores.data]);
    expect([...results.count.data]).toEqual([1, 2]);
  });
});

describe("the export's check of a selection", () => {
  const changed = (name, at, values) => {
    const data = expected[name].data.slice();
    data.set(values, at);
    return { ...expected, [name]: { ...expected[name], data } };
  };

  test("accepts either side of a tie", () => {
    expect(selectionFault(dense, expected, RULE)).toBeUndefined();
    expect(selectionFault(dense, changed("boxes", 0, NEAR_A), RULE)).toBeUndefined();
  });

  test("names each way of being wrong", () => {
    expect(selectionFault(dense, changed("scores", 2, [0.125, 0.25]), RULE)).toMatch("not best first");
    expect(selectionFault(dense, changed("count", 0, [3]), RULE)).toMatch("its count");
    expect(selectionFault(dense, changed("boxes", 8, [50.5]), RULE)).toMatch("no anchor predicts");
    expect(selectionFault(dense, changed("scores", 3, [0]), RULE)).toMatch("loses a box with score 0.125");
    const doubled = { ...changed("scores", 1, [0.75]), labels: changed("labels", 1, [0]).labels };
    expect(selectionFault(dense, doubled, RULE)).toMatch("NMS should have made one");
  });
});
