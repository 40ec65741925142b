/** Convolution and its gradients, each in the form that reaches TensorFlow's fastest kernel for it. */
import * as ir from "../../ir/index.js";
import type { ConvGeometry, Shape, TensorType } from "../../ir/index.js";
import type { Lowerings } from "../lowering.js";
import {
  asMap,
  bothSides,
  FILTER_ORDER,
  FLOAT,
  inOrder,
  MAP_ORDER,
  margins,
  stored,
  typeAttr,
  type Stored,
  type TensorFlowGraph,
} from "./graph.js";
import { sliceOf } from "./lower-tensors.js";

/**
 * How many zeros must be added around a map by hand. SAME pads evenly just when the last window ends on the
 * last cell. oneDNN has no gradient for EXPLICIT padding, and the plain kernels take up to four times as long.
 */
function marginOf(map: Shape, filter: TensorType, stride: number): number {
  return map.slice(2).every((side) => (side - 1) % stride === 0) ? 0 : ir.paddingOf(ir.dim(filter, 2));
}

function convAttrs(stride: number, margin: number) {
  return { ...FLOAT, strides: bothSides(stride), padding: { s: margin === 0 ? "SAME" : "VALID" } };
}

function padded(graph: TensorFlowGraph, x: Stored, margin: number): string {
  const map = graph.arranged(x, MAP_ORDER);
  return margin === 0 ? map : graph.emit("Pad", [map, graph.ints(margins(margin), [4, 2])]);
}

/** The depthwise kernels take the same H×W×1×C values as H×W×C×1. */
function depthwiseShape(filter: TensorType): Shape {
  return inOrder(filter.shape, [2, 3, 0, 1]);
}

function filterFor(graph: TensorFlowGraph, filter: Stored, { groups }: ConvGeometry): string {
  const dense = graph.arranged(filter, FILTER_ORDER);
  return groups === 1 ? dense : graph.reshape(dense, depthwiseShape(filter));
}

/** Its gradients are plain matrix products, which save reordering the filter. */
const isPointwise = (filter: TensorType, { groups }: ConvGeometry) => ir.dim(filter, 2) === 1 && groups === 1;

/** A row for each cell of a map, or for each input channel of a 1×1 filter. */
function rowsOf(graph: TensorFlowGraph, value: Stored, order = MAP_ORDER): string {
  return graph.reshape(graph.arranged(value, order), [-1, ir.dim(value, order === MAP_ORDER ? 1 : 0)]);
}

/**
 * A row for each cell that a 1×1 filter reads. Without AVX-512, oneDNN's own gradient for a strided one is wrong on
 * maps of few channels.
 */
function rowsRead(graph: TensorFlowGraph, map: Stored, stride: number): string {
  if (stride === 1) return rowsOf(graph, map);
  const bounds = [[0, 0, 0, 0], inOrder(map.shape, MAP_ORDER), [1, stride, stride, 1]].map((each) => graph.ints(each));
  const attrs = { ...FLOAT, Index: typeAttr("int32") };
  const cells = graph.emit("StridedSlice", [graph.arranged(map, MAP_ORDER), ...bounds], attrs);
  return graph.reshape(cells, [-1, ir.dim(map, 1)]);
}

/** Any groups that are left are depthwise. */
export const convolutionLowerings: Lowerings<ir.ConvOp, TensorFlowGraph, Stored> = {
  conv(graph, [x, filter], node) {
    const { stride, groups } = node.attrs;
    const margin = marginOf(x.shape, filter, stride);
    const weights = filterFor(graph, filter, node.attrs);
    if (groups > 1)
      return asMap(
        graph.emit("DepthwiseConv2dNative", [padded(graph, x, margin), weights], convAttrs(stride, margin)),
        node,
      );
    const explicit = margin > 0 && { padding: { s: "EXPLICIT" }, explicit_paddings: { list: { i: margins(margin) } } };
    const attrs = { ...convAttrs(stride, 0), ...explicit };
    return asMap(graph.emit("Conv2D", [graph.arranged(x, MAP_ORDER), weights], attrs), node);
  },
  conv_input_grad(graph, [dy, filter], node) {
    const { stride, groups } = node.attrs;
    const shape = inOrder(node.shape, MAP_ORDER);
    if (isPointwise(filter, node.attrs) && stride === 1) {
      const operands = [rowsOf(graph, dy), rowsOf(graph, filter, FILTER_ORDER)];
      return asMap(graph.reshape(graph.emit("MatMul", operands, { ...FLOAT, transpose_b: { b: true } }), shape), node);
    }
    const margin = marginOf(node.shape, filter, stride);
    const larger = graph.ints(shape.map((size, axis) => (axis === 1 || axis === 2 ? size + 2 * margin : size)));
    const ref = graph.emit(
      groups === 1 ? "Conv2DBackpropInput" : "DepthwiseConv2dNativeBackpropInput",
      [larger, filterFor(graph, filter, node.attrs), graph.arranged(dy, MAP_ORDER)],
      convAttrs(stride, margin),
    );
    return asMap(margin === 0 ? ref : sliceOf(graph, { ref, dtype: "float32" }, [0, margin, margin, 0], shape), node);
  },
  conv_filter_grad(graph, [x, dy], node) {
    const { stride, groups } = node.attrs;
    const shape = inOrder(node.shape, FILTER_ORDER);
    const margin = marginOf(x.shape, node, stride);
    const kernel = (op: string, filter: Shape) =>
      graph.emit(
        op,
        [padded(graph, x, margin), graph.ints(filter), graph.arranged(dy, MAP_ORDER)],
        convAttrs(stride, margin),
      );
    const ref = isPointwise(node, node.attrs)
      ? graph.reshape(
          graph.emit("MatMul", [rowsRead(graph, x, stride), rowsOf(graph, dy)], { ...FLOAT, transpose_a: { b: true } }),
          shape,
        )
      : groups === 1
        ? kernel("Conv2DBackpropFilter", shape)
        : graph.reshape(kernel("DepthwiseConv2dNativeBackpropFilter", depthwiseShape(node)), shape);
    return stored(ref, node, FILTER_ORDER);
  },
};
