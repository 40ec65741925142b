/**
 * Puts a program's layers in float16. Its outputs, box decoding and selection stay float32, and so do the layers
 * on the image: they take a faint target's contrast from a bright sky, of which 11 bits would leave little.
 */
import * as ir from "../ir/index.js";
import type { Op, Program, Tensor } from "../ir/index.js";
import { featuresOf, isLayer, pastFirstLayers } from "./features.js";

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
  const [features, past] = [featuresOf(program), pastFirstLayers(program)];
  const isHalf = (node: Tensor): boolean => {
    if (node.op === "bias_add") return isHalf(node.inputs[0]);
    // A linear layer's weight is turned on its way in, and is stored in float16 only if that is done in float16.
    const isInner = node.inputs.some(
      (operand) => past.has(operand) || (node.op === "transpose" && operand.op === "variable"),
    );
    return isInner && (isLayer(node) || (features.has(node) && SAFE_IN_HALF.has(node.op)));
  };
  const narrowed = (x: Tensor) => (x.dtype !== "float32" ? x : simulated ? rounded(x) : halfOf(x));
  return ir.rewrite(program, (node, original) =>
    isHalf(original) ? rounded(ir.withOperands(node, node.inputs.map(narrowed))) : node,
  );
}
