import { expect, test } from "vitest";
import { anchorGrid, clip, decode } from "../../../src/graph/boxes/geometry.js";
import * as ir from "../../../src/graph/ir/index.js";
import { sinkGathers } from "../../../src/graph/passes/sink-gathers.js";
import { expectSameResults, nodesOf, weight, withGradients } from "./support.js";

const ROWS = 48;
const anchors = anchorGrid([{ grid: { width: 8, height: 6 }, stride: 4, shapes: [{ width: 9, height: 5 }] }]);
const boxesFrom = (deltas) => clip(decode(deltas, anchors), { width: 32, height: 24 });
const best = (batch, rows, count) => ir.topK(ir.input(`scores of ${rows}`, [batch, rows]), count);
const decodedRows = (outputs) => nodesOf(outputs, "exp").map((node) => ir.dim(node, 1));

test.for([1, ir.ANY_BATCH])("only the chosen boxes are decoded, at a batch of %i", async (batch) => {
  const before = { chosen: ir.gather(boxesFrom(ir.input("deltas", [batch, ROWS, 4])), best(batch, ROWS, 5)) };
  const { outputs } = sinkGathers({ outputs: before });
  expect(decodedRows(outputs)).toEqual([5]);
  await expectSameResults(before, outputs);
});

test("each level's best are decoded apart, with the same gradients", async () => {
  const boxes = boxesFrom(weight("deltas", [2, ROWS, 4]));
  const before = {
    fine: ir.gather(ir.slice(boxes, 1, 0, 40), best(2, 40, 4)),
    coarse: ir.gather(ir.slice(boxes, 1, 40, 8), best(2, 8, 3)),
  };
  const { outputs } = sinkGathers({ outputs: before });
  expect(decodedRows(outputs)).toEqual([4, 3]);
  await expectSameResults(withGradients(before), withGradients(outputs));
});

test("boxes are decoded once when all of them are needed, or most", () => {
  const boxes = boxesFrom(ir.input("deltas", [1, ROWS, 4]));
  const chosen = (count) => ir.gather(boxes, best(1, ROWS, count));
  expect(decodedRows(sinkGathers({ outputs: { boxes, chosen: chosen(5) } }).outputs)).toEqual([ROWS]);
  expect(decodedRows(sinkGathers({ outputs: { chosen: chosen(30) } }).outputs)).toEqual([ROWS]);
});
