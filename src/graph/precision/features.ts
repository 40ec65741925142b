/** Tells a network's layers, which may lose precision, from its boxes and scores, which may not. */
import * as ir from "../ir/index.js";
import type { Program, Tensor } from "../ir/index.js";

/** A convolution with a fixed filter, such as `avg_pool`, is none. */
export const isLayer = (node: Tensor): boolean =>
  node.op === "conv" ? node.inputs[1].op !== "constant" : node.op === "matmul" || node.op === "gather_mix";

/** Those that hold its data, and not indices or boxes. */
function dataOperands(node: Tensor): readonly Tensor[] {
  if (node.op === "roi_align") return node.inputs.slice(2);
  return node.op === "gather_mix" ? [node.inputs[0]] : node.inputs.filter(({ dtype }) => dtype === "float32");
}

/** What the layers on the image give, and all that is made from it. */
export function pastFirstLayers(program: Program): Set<Tensor> {
  const past = new Set<Tensor>();
  for (const node of ir.topologicalOrder(ir.rootsOf(program)))
    if (isLayer(node) || node.inputs.some((operand) => past.has(operand))) past.add(node);
  return past;
}

/**
 * The values on the way into a layer. What the last layers give is not among them, nor is anything
 * made from that: so no box, score or proposal is.
 */
export function featuresOf(program: Program): Set<Tensor> {
  const features = new Set<Tensor>();
  for (const node of ir.topologicalOrder(ir.rootsOf(program)).reverse()) {
    if (isLayer(node) || features.has(node)) dataOperands(node).forEach((operand) => features.add(operand));
  }
  return features;
}
