/** Moves batch norm with stored statistics into the filter and bias of the convolution before it. */
import * as ir from "../ir/index.js";
import type { Node, Program } from "../ir/index.js";

/** Unless the weights are known, each call scales the filter anew, so `pays` may refuse a convolution. */
export function foldNorms(program: Program, pays: (conv: Node<"conv">) => boolean = () => true): Program {
  const readersOf = ir.readersIn(program);
  const isPrivate = (map: ir.Tensor): boolean =>
    readersOf(map).length === 1 && (map.op !== "bias_add" || isPrivate(map.inputs[0]));

  return ir.rewrite(program, (node, original) => {
    if (node.op !== "frozen_norm" || original.op !== "frozen_norm" || !isPrivate(original.inputs[0])) return node;
    const [map, scale, shift, mean, variance] = node.inputs;
    const layer = ir.biasedConv(map);
    if (!layer || !pays(layer.conv)) return node;

    const [x, filter] = layer.conv.inputs;
    const gain = ir.div(scale, ir.sqrt(ir.add(ir.stopGradient(variance), node.attrs.epsilon)));
    const offset = ir.sub(layer.bias ?? 0, ir.stopGradient(mean));
    const scaled = ir.mul(filter, ir.reshape(gain, [ir.dim(gain, 0), 1, 1, 1]));
    return ir.biasAdd(ir.conv(x, scaled, layer.conv.attrs), ir.add(ir.mul(offset, gain), shift));
  });
}
