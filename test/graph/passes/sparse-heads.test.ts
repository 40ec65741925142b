import { expect, test } from "vitest";
import { mapToRows } from "../../../src/graph/boxes/geometry.js";
import * as ir from "../../../src/graph/ir/index.js";
import { sparseHeads } from "../../../src/graph/passes/sparse-heads.js";
import { expectSameResults, nodesOf, weight, withGradients } from "./support.js";

const SHAPES = 2;
const layer = (x, name, outputs, kernel) =>
  ir.biasAdd(ir.conv(x, weight(name, [outputs, ir.dim(x, 1), kernel, kernel])), weight(`${name}.bias`, [outputs]));

/** One head on a 13×17 map and a 2×3 one, read at corners, edges, the second level and one row twice. */
function sampledHead(lastKernel: number) {
  const hidden = [weight("fine", [2, 3, 13, 17]), weight("coarse", [2, 3, 2, 3])].map((map) =>
    ir.relu(layer(map, "hidden", 4, 3)),
  );
  const indices = ir.constant(Int32Array.of(0, 33, 34, 441, 442, 453, 408, 201, 201, 200, 447, 7), [2, 6]);
  const sampled = (name, columns) => {
    const levels = hidden.map((map) => mapToRows(layer(map, name, SHAPES * columns, lastKernel), SHAPES));
    return ir.gather(ir.concat(levels, 1), indices);
  };
  return { logits: sampled("scores", 1), deltas: sampled("boxes", 4) };
}

test.for([1, 3])("a head that ends in kernels of %i gives the same rows and gradients", async (kernel) => {
  const before = sampledHead(kernel);
  const after = withGradients(sparseHeads({ outputs: before }).outputs);
  // Only the small level, which the sample nearly covers, is still convolved.
  expect(nodesOf(after, "conv").map((node) => ir.dim(node, 2))).toEqual([2, 2, 2]);
  await expectSameResults(withGradients(before), after);
});

test("scores and deltas share the hidden layer's rows", () => {
  expect(nodesOf(sparseHeads({ outputs: sampledHead(1) }).outputs, "matmul")).toHaveLength(3);
});

test("batch norm needs every cell, so the pass stops there", async () => {
  const normalized = ir.batchNorm(
    layer(weight("map", [2, 3, 6, 6]), "a", 2, 3),
    weight("g", [2]),
    weight("b", [2]),
    1e-5,
  );
  const rows = mapToRows(layer(normalized, "last", 2, 1), 1);
  const before = { logits: ir.gather(rows, ir.constant(Int32Array.of(35, 0, 7, 7), [2, 2])) };
  const { outputs } = sparseHeads({ outputs: before });
  expect(nodesOf(outputs, "conv")).toHaveLength(1);
  await expectSameResults(withGradients(before), withGradients(outputs));
});
