/** Convolution, and its gradients from ONNX's forward operators. N is the batch, I and O the channels in and out. */
import * as ir from "../../ir/index.js";
import type { Node, TensorType } from "../../ir/index.js";
import type { Lowerings } from "../lowering.js";
import type { Attrs, OnnxGraph } from "./graph.js";

export function windowAttrs(kernel: number, stride: number, padding = ir.paddingOf(kernel)): Attrs {
  return {
    kernel_shape: [kernel, kernel],
    strides: [stride, stride],
    pads: new Array<number>(4).fill(padding),
  };
}

function convAttrs(node: ir.ConvNode): Attrs {
  const [kernel, { stride, groups, dilation }] = [ir.dim(ir.filterOf(node), 2), node.attrs];
  const dilations: Attrs = dilation > 1 ? { dilations: [dilation, dilation] } : {};
  return { ...windowAttrs(kernel, stride, ir.convPadding(kernel, node.attrs)), group: groups, ...dilations };
}

/**
 * A map of C channels as each of a filter's T taps sees it: N×(C·T)×H×W. A convolution that picks single taps does this
 * on every core, where transposing and gathering would take twice as long. `down` is 1, the kernel, or minus the kernel
 * for its rows from the last up; `across` is 1 or the kernel.
 */
function tapsOf(
  graph: OnnxGraph,
  map: string,
  channels: number,
  [down, across]: readonly [number, number],
  node: ir.ConvNode,
): string {
  const [sides, { stride, dilation }] = [[Math.abs(down), across], node.attrs];
  const taps = Math.abs(down) * across;
  if (taps === 1 && stride === 1) return map;
  const picked = (output: number) => (down < 0 ? taps - 1 - (output % taps) : output % taps);
  const picks = new Float32Array(channels * taps * taps).map((_, at) =>
    Number(picked(Math.floor(at / taps)) === at % taps),
  );
  const margins = sides.map((side) => ir.convPadding(side, node.attrs));
  return graph.emit("Conv", [map, graph.constant(picks, [channels * taps, 1, ...sides])], {
    strides: [stride, stride],
    dilations: [dilation, dilation],
    pads: [...margins, ...margins],
    group: channels,
  });
}

/** The sum, over the batch and the cells, of each of `a`'s rows times each of `b`'s: `groups` matrices. */
function correlated(
  graph: OnnxGraph,
  maps: readonly [a: string, b: string],
  [rows, columns]: readonly [number, number],
  node: Node<"conv_filter_grad">,
): string {
  const [[batch, , down, across], { groups }] = [ir.mapShape(node.inputs[1]), node.attrs];
  const cells = down * across;
  const lines = maps.map((map) => graph.reshape(map, [batch * groups, -1, cells]));
  // A product for each image needs no transposed maps, but leaves N filters to add up.
  if (groups > 1 || rows * columns < cells * (rows + columns)) {
    const each = graph.emit("MatMul", [lines[0]!, graph.transpose(lines[1]!, [0, 2, 1])]);
    return graph.emit("ReduceSum", [graph.reshape(each, [batch, -1]), graph.ints([0])]);
  }
  const overBatch = (each: string) => graph.reshape(graph.transpose(each, [1, 0, 2]), [-1, batch * cells]);
  return graph.emit("Gemm", lines.map(overBatch), { transB: 1 });
}

/** I×O, with each window turned about. Moving single values is slow, so a product reverses the taps. */
function mirrored(graph: OnnxGraph, filter: string, type: TensorType): string {
  const [outputs, inputs, kernel] = ir.mapShape(type);
  const [taps, shape] = [kernel * kernel, [inputs, outputs, kernel, kernel]];
  if (kernel === 1) return graph.reshape(graph.transpose(graph.reshape(filter, [outputs, inputs]), [1, 0]), shape);
  const exchange = new Float32Array(taps * taps).map((_, at) =>
    Number(Math.floor(at / taps) + (at % taps) === taps - 1),
  );
  const swapped = graph.reshape(graph.transpose(graph.reshape(filter, [outputs, inputs, taps]), [1, 0, 2]), [-1, taps]);
  return graph.reshape(graph.emit("MatMul", [swapped, graph.constant(exchange, [taps, taps])]), shape);
}

export const convolutionLowerings: Lowerings<ir.ConvOp, OnnxGraph, string> = {
  conv: (graph, operands, node) => graph.emit("Conv", operands, convAttrs(node)),
  conv_input_grad(graph, [dy, filter], node) {
    const { stride, groups } = node.attrs;
    // The same as ConvTranspose here, on a faster kernel.
    if (stride === 1 && groups === 1)
      return graph.emit("Conv", [dy, mirrored(graph, filter, node.inputs[1])], convAttrs(node));
    const unreached = node.shape.slice(2).map((side) => ir.cellsLeftOver(side, ir.dim(node.inputs[1], 2), stride));
    return graph.emit("ConvTranspose", [dy, filter], { ...convAttrs(node), output_padding: unreached });
  },
  conv_filter_grad(graph, [x, dy], node) {
    const [[outputs, inputs, kernel], channels] = [ir.mapShape(node), ir.dim(node.inputs[0], 1)];
    // With no stride, the rows' shifts can go to the other map, which makes 2K copies in place of K².
    const moved = node.attrs.stride * node.attrs.groups === 1 ? kernel : 1;
    const maps = [
      moved > 1 ? tapsOf(graph, dy, outputs, [-kernel, 1], node) : dy,
      tapsOf(graph, x, channels, [kernel / moved, kernel], node),
    ] as const;
    const sums = correlated(graph, maps, [outputs * moved, (inputs * kernel * kernel) / moved], node);
    const inOrder =
      moved > 1 ? graph.transpose(graph.reshape(sums, [outputs, kernel, inputs, kernel]), [0, 2, 1, 3]) : sums;
    return graph.reshape(inOrder, node.shape);
  },
};
