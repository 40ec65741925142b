/** What the two graph back ends share. */
import { createHash } from "node:crypto";
import * as ir from "../ir/index.js";
import type { Node, Op, Operands, Program, Tensor } from "../ir/index.js";

/** The operators that know about maps; each back end lowers them in a file of their own. */
export type MapOp = keyof (ir.ConvolutionSignatures & ir.NormalizationSignatures & ir.ResamplingSignatures);

export type RegionOp = keyof ir.RegionSignatures;

/** How a back end emits each of `K`'s operators, given its operands as that back end's `Value`s. */
export type Lowerings<K extends Op, Graph, Value> = {
  [Member in K]: (graph: Graph, operands: Operands<Member, Value>, node: Node<Member>) => Value;
};

export function lowerProgram<Graph, Value>(
  program: Program,
  graph: Graph,
  table: Lowerings<Op, Graph, Value>,
): (node: Tensor) => Value {
  return ir.foldGraph<Value>(ir.rootsOf(program), (node, operands) => table[node.op](graph, operands, node));
}

export function bytesOf(values: Pick<ArrayBufferView, "buffer" | "byteOffset" | "byteLength">): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

/** Equal for equal constants, so that each is stored once. */
export function constantKey(values: ArrayBufferView, shape: ir.Shape): string {
  return `${values.constructor.name} ${shape.join()} ${createHash("sha256").update(bytesOf(values)).digest("base64")}`;
}

/** The whole factor by which both sides of a map grew, if there is one. */
export function wholeGrowth(small: ir.Shape, large: ir.Shape): number | undefined {
  const growth = (axis: number) => ir.dim({ shape: large }, axis) / ir.dim({ shape: small }, axis);
  // Only powers of two: float32 rounds other factors' cell boundaries differently in each runtime.
  return growth(2) === growth(3) && growth(2) > 1 && Number.isInteger(Math.log2(growth(2))) ? growth(2) : undefined;
}
