import { expect, test } from "vitest";
import { classRows } from "../../src/graph/class-rows.js";
import { compile, compileText } from "../../src/language/files.js";

const rowsOf = (detector) => Object.fromEntries(classRows(detector.deployment().dense.scores));
const shipped = (spec) =>
  rowsOf(compile(`specs/${spec}.suav`, { set: ['classes=["a", "b"]'], size: { width: 128, height: 128 } }));
const both = (layer, rows) => ({ [`${layer}.weight`]: rows, [`${layer}.bias`]: rows });

test("each shipped kind of head gives its classes' rows, and no other layer's", () => {
  expect(shipped("scout")).toEqual(both("score", [0, 1]));
  expect(shipped("examples/retinanet")).toEqual(both("score.last", Array(9).fill([0, 1]).flat()));
  expect(shipped("gc-faster-rcnn")).toEqual(both("roi.head.cls_score", [-1, 0, 1]));
});

test("one layer may hold boxes and classes, for several anchors", () => {
  const text = `detector Joint {
    classes = ["a", "b"]
    image = input(16x8, channels: 1)
    head = Conv(12, kernel: 3, stride: 4)
    anchors = anchor_grid([[4x4, 8x8]], over: [head(image)])
    all = per_anchor([head(image)], anchors)
    output = slice(all, 0, 4) -> decode(anchors) -> detect(scores: sigmoid(slice(all, 4, 2)))
  }`;
  expect(rowsOf(compileText(text, "joint.suav"))).toEqual(both("head", [-1, -1, -1, -1, 0, 1, -1, -1, -1, -1, 0, 1]));
});
