/** Puts a program's layers in float16. Its input, outputs, box decoding and selection stay float32. */
import * as ir from "../ir/index.js";
import type { Op, Program, Tensor } from "../ir/index.js";
import { featuresOf, isLayer } from "./features.js";

/** Sums over a map, powers and batch norm's variance are left out: they overflow too easily. */
const SAFE_IN_HALF = new Set<Op>([
  ...(["add", "sub", "mul", "div", "neg", "abs", "maximum", "minimum", "relu", "sigmoid", "tanh"] as const),
  ...(["max_pool", "resize", "concat", "reshape", "transpose", "slice", "gather", "pad", "stop_gradient"] as const),
]);

const halfOf = (x: Tensor) =>
  x.op === "cast" && x.inputs[0].dtype === "float16" ? x.inputs[0] : ir.cast(x, "float16");
const rounded = (x: Tensor) => ir.cast(halfOf(x), "float32");

/**
 * A CPU runtime computes a float16 model in float32, which hides overflow and rounding. With
 * `simulated`, the operators stay float32 and each operand and result is rounded, as on a GPU.
 */
export function toHalf(program: Program, { simulated = false } = {}): Program {
  const features = featuresOf(program);
  const narrowed = (x: Tensor) => (x.dtype !== "float32" ? x : simulated ? rounded(x) : halfOf(x));
  return ir.rewrite(program, (node, original) => {
    const isHalf = isLayer(node) || node.op === "bias_add" || (features.has(original) && SAFE_IN_HALF.has(node.op));
    return isHalf ? rounded(ir.withOperands(node, node.inputs.map(narrowed))) : node;
  });
}
