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

function convAttrs({ inputs: [, filter], attrs }: Node<"conv" | "conv_input_grad">): Attrs {
  const [kernel, { stride, groups, dilation }] = [ir.dim(filter, 2), attrs];
  const dilations: Attrs = dilation > 1 ? { dilations: [dilation, dilation] } : {};
  return { ...windowAttrs(kernel, stride, ir.convPadding(kernel, attrs)), group: groups, ...dilations };
}

const channelsLast = (graph: OnnxGraph, map: string) => graph.transpose(map, [0, 2, 3, 1]);

/** A matrix with a row for each window of the map, holding the window's cells, channels last. */
function windowRows(graph: OnnxGraph, x: string, node: Node<"conv_filter_grad">): string {
  const [[batch, channels, , width], [, , down, across]] = [ir.mapShape(node.inputs[0]), ir.mapShape(node.inputs[1])];
  const [cells, kernel, { stride, dilation }] = [channelsLast(graph, x), ir.dim(node, 2), node.attrs];
  if (kernel === 1 && stride === 1) return graph.reshape(cells, [-1, channels]);

  const margin = ir.convPadding(kernel, node.attrs);
  const padded =
    margin > 0 ? graph.emit("Pad", [cells, graph.ints([0, margin, margin, 0, 0, margin, margin, 0])]) : cells;
  // Each window's corner plus each tap's offset. Written out, the sums would be most of a large model's file.
  const along = (axis: number, count: number, step: number) =>
    graph.ints(
      Array.from({ length: count }, (_, place) => place * step),
      [1, 1, 1, 1].with(axis, count),
    );
  const line = width + 2 * margin;
  const corners = graph.emit("Add", [along(0, down, stride * line), along(1, across, stride)]);
  const offsets = graph.emit("Add", [along(2, kernel, dilation * line), along(3, kernel, dilation)]);
  const indices = graph.reshape(graph.cast(graph.emit("Add", [corners, offsets]), "int32"), [-1]);
  const windows = graph.emit("Gather", [graph.reshape(padded, [batch, -1, channels]), indices], { axis: 1 });
  return graph.reshape(windows, [-1, kernel * kernel * channels]);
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

/** One tap at a time: the map as that tap sees it, times the result's gradient. */
function depthwiseFilterGradient(graph: OnnxGraph, x: string, dy: string, node: Node<"conv_filter_grad">): string {
  const [kernel, { stride, dilation }] = [ir.dim(node, 2), node.attrs];
  const [[, , down, across], margin] = [ir.mapShape(node.inputs[1]), ir.convPadding(kernel, node.attrs)];
  const padded = graph.emit("Pad", [x, graph.ints([0, 0, margin, margin, 0, 0, margin, margin])]);
  const taps = Array.from({ length: kernel * kernel }, (_, tap) => {
    const [top, left] = [dilation * Math.floor(tap / kernel), dilation * (tap % kernel)];
    const bounds = [
      [top, left],
      [top + stride * (down - 1) + 1, left + stride * (across - 1) + 1],
      [2, 3],
      [stride, stride],
    ].map((pair) => graph.ints(pair));
    return graph.perChannel("sum", graph.emit("Mul", [graph.emit("Slice", [padded, ...bounds]), dy]));
  });
  return graph.reshape(graph.emit("Concat", taps, { axis: 2 }), node.shape);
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
    if (ir.isDepthwise(node)) return depthwiseFilterGradient(graph, x, dy, node);
    const [[outputs, inputs, kernel], [map]] = [ir.mapShape(node), node.inputs];
    const [batch, cells] = [ir.dim(map, 0), ir.dim(map, 2) * ir.dim(map, 3)];
    // A product for each image needs no transposed maps, but leaves N filters to add up.
    if (kernel === 1 && node.attrs.stride === 1 && outputs * inputs < cells * (outputs + inputs)) {
      const lines = (value: string) => graph.reshape(value, [batch, -1, cells]);
      const each = graph.emit("MatMul", [lines(dy), graph.transpose(lines(x), [0, 2, 1])]);
      return graph.reshape(graph.emit("ReduceSum", [each, graph.ints([0])]), node.shape);
    }
    const rows = [graph.reshape(channelsLast(graph, dy), [-1, outputs]), windowRows(graph, x, node)];
    const taps = graph.reshape(graph.emit("Gemm", rows, { transA: 1 }), [outputs, kernel * kernel, inputs]);
    return graph.reshape(kernel === 1 ? taps : graph.transpose(taps, [0, 2, 1]), node.shape);
  },
};
