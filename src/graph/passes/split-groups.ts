/**
 * Rewrites grouped convolutions as dense ones, for kernels that take no groups. Neighbouring groups
 * merge into one block-diagonal filter: the zeros waste arithmetic, but many thin convolutions
 * waste more time.
 */
import * as ir from "../ir/index.js";
import type { ConvNode, Program, Tensor } from "../ir/index.js";
import { makeNode } from "../ir/operators.js";

const MERGED_CHANNELS = 32;

function splitNode(node: ConvNode): Tensor {
  const { groups, stride, dilation } = node.attrs;
  const filter = ir.filterOf(node);
  const [outputs, inputsPerGroup, kernel] = ir.mapShape(filter);

  let merged = Math.max(1, Math.floor(MERGED_CHANNELS / inputsPerGroup));
  while (groups % merged !== 0) merged--;
  const parts = groups / merged;
  const [partOutputs, partInputs] = [outputs / parts, merged * inputsPerGroup];

  const onDiagonal = (index: number) =>
    Math.floor(Math.floor(index / partInputs) / (outputs / groups)) ===
    Math.floor((index % partInputs) / inputsPerGroup);
  const diagonal = ir.constant(
    Float32Array.from({ length: partOutputs * partInputs }, (_, index) => Number(onDiagonal(index))),
    [partOutputs, partInputs, 1, 1],
  );

  const dense = { stride, groups: 1, dilation };
  const results = Array.from({ length: parts }, (_, part) => {
    const share = (whole: Tensor, axis: number) => {
      const length = ir.dim(whole, axis) / parts;
      return ir.slice(whole, axis, part * length, length);
    };
    const denseFilter = () => ir.mul(ir.concat(new Array<Tensor>(merged).fill(share(filter, 0)), 1), diagonal);
    const map = share(node.inputs[0], 1);
    switch (node.op) {
      case "conv":
        return ir.conv(map, denseFilter(), dense);
      case "conv_input_grad":
        return makeNode(node.op, [map, denseFilter()], { ...dense, shape: node.shape.with(1, partInputs) });
      case "conv_filter_grad": {
        const shape = [partOutputs, partInputs, kernel, kernel];
        const blocks = ir.mul(makeNode(node.op, [map, share(node.inputs[1], 1)], { ...dense, shape }), diagonal);
        const folded = ir.reduceSum(ir.reshape(blocks, [partOutputs, merged, inputsPerGroup * kernel * kernel]), [1]);
        return ir.reshape(folded, node.shape.with(0, partOutputs));
      }
    }
  });
  return ir.concat(results, node.op === "conv_filter_grad" ? 0 : 1);
}

/** Depthwise ones stay. */
export function splitGroups(program: Program): Program {
  return ir.rewrite(program, (node) =>
    ir.isConvolution(node) && node.attrs.groups > 1 && !ir.isDepthwise(node) ? splitNode(node) : node,
  );
}
