/**
 * RoIAlign and its gradient as products with a sparse matrix. The kernel gathers, weighs and adds
 * row by row, so it is safe with repeats and never holds every tap's channels at once.
 * src/graph/ir/ops/regions.ts has the dimensions' letters.
 */
import * as ir from "../../ir/index.js";
import type { Lowerings, RegionOp } from "../lowering.js";
import { FLOAT, noKernel, stored, typeAttr, type Stored, type TensorFlowGraph } from "./graph.js";
import { DATA_TYPES } from "./schema.js";

const INT = typeAttr("int32");

function mix(
  graph: TensorFlowGraph,
  [x, indices, weights]: readonly [Stored, Stored, Stored],
  node: ir.Node<"gather_mix" | "scatter_mix">,
): Stored {
  const gathers = node.op === "gather_mix";
  const [batch, cells] = [ir.dim(node, 0), ir.dim(gathers ? x : node, 1)];
  const entries = graph.emit("Range", [graph.int(0), graph.int(ir.elementCount(indices.shape)), graph.int(1)], {
    Tidx: INT,
  });
  const bin = graph.emit("Div", [entries, graph.int(ir.dim(indices, 2))], { T: INT });
  const cell = graph.reshape(graph.acrossBatch(indices, cells), [-1], "int32");
  const places = graph.emit("Pack", gathers ? [bin, cell] : [cell, bin], { T: INT, N: { i: 2 }, axis: { i: 1 } });
  const size = graph.emit("Cast", [graph.ints([batch * ir.dim(node, 1), batch * ir.dim(x, 1)])], {
    SrcT: INT,
    DstT: { type: DATA_TYPES.int64 },
  });
  const [values, dense] = [graph.reshape(graph.arranged(weights), [-1]), graph.asMatrix(x)];
  const product = graph.emit("SparseTensorDenseMatMul", [places, values, size, dense], { ...FLOAT, Tindices: INT });
  return stored(graph.reshape(product, node.shape), node);
}

export const regionLowerings: Lowerings<RegionOp, TensorFlowGraph, Stored> = {
  roi_align: noKernel,
  gather_mix: mix,
  scatter_mix: mix,
};
