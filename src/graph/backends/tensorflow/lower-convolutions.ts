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
function marginOf(map: Shape, filter: TensorType, geometry: ConvGeometry): number {
  const kernel = ir.dim(filter, 2);
  const isEven = map.slice(2).every((side) => ir.cellsLeftOver(side, kernel, geometry.stride) === 0);
  return isEven ? 0 : ir.convPadding(kernel, geometry);
}

function convAttrs(filter: TensorType, geometry: ConvGeometry, margin: number) {
  const needsZeros = margin === 0 && ir.convPadding(ir.dim(filter, 2), geometry) > 0;
  return { ...FLOAT, strides: bothSides(geometry.stride), padding: { s: needsZeros ? "SAME" : "VALID" } };
}

function padded(graph: TensorFlowGraph, x: Stored, margin: number): string {
  const map = graph.arranged(x, MAP_ORDER);
  return margin === 0 ? map : graph.emit("Pad", [map, graph.ints(margins(margin), [4, 2])]);
}

/** The depthwise kernels take the same H×W×1×C values as H×W×C×1. */
function depthwiseShape(filter: TensorType): Shape {
  return inOrder(filter.shape, [2, 3, 0, 1]);
}

function filterFor(graph: TensorFlowGraph, filter: Stored, node: ir.ConvNode): string {
  const dense = graph.arranged(filter, FILTER_ORDER);
  return ir.isDepthwise(node) ? graph.reshape(dense, depthwiseShape(filter)) : dense;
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

/** The plain kernels tell groups from the filter's shape. */
const undilated: Lowerings<ir.ConvOp, TensorFlowGraph, Stored> = {
  conv(graph, [x, filter], node) {
    const margin = marginOf(x.shape, filter, node.attrs);
    const weights = filterFor(graph, filter, node);
    if (ir.isDepthwise(node))
      return asMap(
        graph.emit("DepthwiseConv2dNative", [padded(graph, x, margin), weights], convAttrs(filter, node.attrs, margin)),
        node,
      );
    const explicit = margin > 0 && { padding: { s: "EXPLICIT" }, explicit_paddings: { list: { i: margins(margin) } } };
    const attrs = { ...convAttrs(filter, node.attrs, 0), ...explicit };
    return asMap(graph.emit("Conv2D", [graph.arranged(x, MAP_ORDER), weights], attrs), node);
  },
  conv_input_grad(graph, [dy, filter], node) {
    const shape = inOrder(node.shape, MAP_ORDER);
    if (isPointwise(filter, node.attrs) && node.attrs.stride === 1) {
      const operands = [rowsOf(graph, dy), rowsOf(graph, filter, FILTER_ORDER)];
      return asMap(graph.reshape(graph.emit("MatMul", operands, { ...FLOAT, transpose_b: { b: true } }), shape), node);
    }
    const margin = marginOf(node.shape, filter, node.attrs);
    const larger = graph.ints(shape.map((size, axis) => (axis === 1 || axis === 2 ? size + 2 * margin : size)));
    const ref = graph.emit(
      ir.isDepthwise(node) ? "DepthwiseConv2dNativeBackpropInput" : "Conv2DBackpropInput",
      [larger, filterFor(graph, filter, node), graph.arranged(dy, MAP_ORDER)],
      convAttrs(filter, node.attrs, margin),
    );
    return asMap(margin === 0 ? ref : sliceOf(graph, { ref, dtype: "float32" }, [0, margin, margin, 0], shape), node);
  },
  conv_filter_grad(graph, [x, dy], node) {
    const { stride } = node.attrs;
    const shape = inOrder(node.shape, FILTER_ORDER);
    const margin = marginOf(x.shape, node, node.attrs);
    const kernel = (op: string, filter: Shape) =>
      graph.emit(
        op,
        [padded(graph, x, margin), graph.ints(filter), graph.arranged(dy, MAP_ORDER)],
        convAttrs(node, node.attrs, margin),
      );
    const ref = isPointwise(node, node.attrs)
      ? graph.reshape(
          graph.emit("MatMul", [rowsRead(graph, x, stride), rowsOf(graph, dy)], { ...FLOAT, transpose_a: { b: true } }),
          shape,
        )
      : !ir.isDepthwise(node)
        ? kernel("Conv2DBackpropFilter", shape)
        : graph.reshape(kernel("DepthwiseConv2dNativeBackpropFilter", depthwiseShape(node)), shape);
    return stored(ref, node, FILTER_ORDER);
  },
};

/** The zeros, below and on the right, that make a map's sides multiples of the dilation. */
function roundingOf(graph: TensorFlowGraph, map: TensorType, dilation: number): string[] {
  const ends = map.shape.slice(2).flatMap((side) => [0, (dilation - (side % dilation)) % dilation]);
  return [graph.ints([dilation, dilation]), graph.ints(ends, [2, 2])];
}

/** The shape of a map whose interleaved grids have become images of the batch. */
function phasesShape(map: TensorType, dilation: number): Shape {
  const [batch, channels, height, width] = ir.mapShape(map);
  return [batch * dilation ** 2, channels, Math.ceil(height / dilation), Math.ceil(width / dilation)];
}

/** A dilated filter is a plain one on each interleaved grid of cells. Not every CPU kernel takes a dilation itself. */
function byPhases(graph: TensorFlowGraph, [map, other]: readonly [Stored, Stored], node: ir.ConvNode): Stored {
  const { dilation } = node.attrs;
  const lower = undilated[node.op] as typeof byPhases;
  if (dilation === 1) return lower(graph, [map, other], node);
  const split = (whole: Stored) =>
    asMap(graph.emit("SpaceToBatchND", [graph.arranged(whole, MAP_ORDER), ...roundingOf(graph, whole, dilation)]), {
      ...whole,
      shape: phasesShape(whole, dilation),
    });
  const plain = { ...node, attrs: { ...node.attrs, dilation: 1 } } as ir.ConvNode;
  if (node.op === "conv_filter_grad") return lower(graph, [split(map), split(other)], plain);
  const { ref } = lower(graph, [split(map), other], { ...plain, shape: phasesShape(node, dilation) });
  return asMap(graph.emit("BatchToSpaceND", [ref, ...roundingOf(graph, node, dilation)]), node);
}

export const convolutionLowerings: Lowerings<ir.ConvOp, TensorFlowGraph, Stored> = {
  conv: byPhases,
  conv_input_grad: byPhases,
  conv_filter_grad: byPhases,
};
