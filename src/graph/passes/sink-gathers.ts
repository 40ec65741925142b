/**
 * Chooses rows before computing on them. Where only a few rows of a result are ever read, as with the
 * boxes that enter NMS, the arithmetic that gives it runs on those rows alone.
 */
import * as ir from "../ir/index.js";
import type { Op, Program, Tensor } from "../ir/index.js";

/** Gathering each operand has a price, so at most this share of the rows may be chosen. */
const LARGEST_SHARE = 1 / 4;

const ARITHMETIC: readonly Op[] = ["add", "sub", "mul", "div", "maximum", "minimum", "exp", "relu", "sigmoid", "tanh"];

/** Whether each row of an N×R×C result needs only the same row of its operands. */
function isRowwise(node: Tensor): boolean {
  const byColumn = (node.op === "slice" || node.op === "concat") && node.attrs.axis === 2;
  return node.shape.length === 3 && (byColumn || ARITHMETIC.includes(node.op));
}

export function sinkGathers(program: Program): Program {
  const order = ir.topologicalOrder(ir.rootsOf(program));
  const readersOf = ir.readersIn(program);
  // A runtime computes these once, when it loads the graph.
  const fixed = new Set<Tensor>();
  for (const node of order) {
    if (node.op !== "input" && node.op !== "variable" && node.inputs.every((each) => fixed.has(each))) fixed.add(node);
  }

  // The gathers that read each node, for those that nothing else needs.
  const gathersOf = new Map<Tensor, Tensor[]>();
  const sunk = new Set<Tensor>();
  for (const node of order.toReversed()) {
    const isLevel = node.op === "slice" && node.attrs.axis === 1 && node.shape.length === 3;
    if (fixed.has(node) || !(isLevel || (isRowwise(node) && ir.dim(node, 1) > 1))) continue;
    const reads = readersOf(node).map((reader) => (reader.op === "gather" ? [reader] : gathersOf.get(reader)));
    if (reads.includes(undefined)) continue;
    const gathers = [...new Set(reads.flatMap((each) => each ?? []))];
    const chosen = gathers.reduce((rows, gather) => rows + ir.dim(gather, 1), 0);
    if (isLevel || chosen <= LARGEST_SHARE * ir.dim(node, 1)) gathersOf.set(node, gathers);
  }

  return ir.rewrite(program, (node, original) => {
    if (gathersOf.has(original)) sunk.add(node);
    if (node.op !== "gather" || !sunk.has(node.inputs[0])) return node;
    const choose = (indices: Tensor) => {
      const chosen = new Map<Tensor, Tensor>();
      const rowsOf = (x: Tensor): Tensor => ir.remembered(chosen, x, () => compute(x));
      const compute = (x: Tensor): Tensor => {
        if (!sunk.has(x)) return ir.gather(x, indices);
        if (x.op === "slice" && x.attrs.axis === 1) return choose(ir.add(indices, x.attrs.start))(x.inputs[0]);
        const operands = x.inputs.map((each) => ((each.shape[1] ?? 1) === 1 ? each : rowsOf(each)));
        return ir.withOperands(x, operands);
      };
      return rowsOf;
    };
    return choose(node.inputs[1])(node.inputs[0]);
  });
}
