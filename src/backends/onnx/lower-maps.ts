/**
 * ONNX's forms of the operators on N×C×H×W maps. ONNX has no gradient operators, so those are
 * built from forward ones.
 */
import * as ir from "../../ir/index.js";
import type { Node, TensorType } from "../../ir/index.js";
import { wholeGrowth, type Lowerings, type MapOp } from "../lowering.js";
import type { Attrs, OnnxGraph } from "./graph.js";
import { interpolationMatrix, nearestCells } from "./interpolation.js";

function windowAttrs(kernel: number, stride: number): Attrs {
  return {
    kernel_shape: [kernel, kernel],
    strides: [stride, stride],
    pads: new Array<number>(4).fill(ir.paddingOf(kernel)),
  };
}

function convAttrs({ inputs: [, filter], attrs }: Node<"conv" | "conv_input_grad">): Attrs {
  return { ...windowAttrs(ir.dim(filter, 2), attrs.stride), group: attrs.groups };
}

/** A matrix with a row for each window of the map, holding the window's cells, channels last. */
function windowRows(graph: OnnxGraph, x: string, map: TensorType, kernel: number, stride: number): string {
  const [batch, channels, height, width] = ir.mapShape(map);
  const cells = graph.transpose(x, [0, 2, 3, 1]);
  if (kernel === 1 && stride === 1) return graph.reshape(cells, [-1, channels]);

  const margin = ir.paddingOf(kernel);
  const padded = graph.emit("Pad", [cells, graph.ints([0, margin, margin, 0, 0, margin, margin, 0])]);
  const places: number[] = [];
  for (let top = 0; top < height; top += stride) {
    for (let left = 0; left < width; left += stride) {
      for (let row = top; row < top + kernel; row++) {
        for (let column = left; column < left + kernel; column++) places.push(row * (width + 2 * margin) + column);
      }
    }
  }
  const indices = graph.constant(Int32Array.from(places), [places.length]);
  const windows = graph.emit("Gather", [graph.reshape(padded, [batch, -1, channels]), indices], { axis: 1 });
  return graph.reshape(windows, [-1, kernel * kernel * channels]);
}

/** 1×C×1×1. Pooling first is several times faster than ReduceMean over the three axes. */
export function channelMeans(graph: OnnxGraph, map: string): string {
  return graph.emit("ReduceMean", [graph.emit("GlobalAveragePool", [map])], { axes: [0] });
}

/** The mean and biased variance are 1×C×1×1. */
function moments(graph: OnnxGraph, x: string): { mean: string; variance: string; centered: string } {
  const mean = channelMeans(graph, x);
  const centered = graph.emit("Sub", [x, mean]);
  return { mean, centered, variance: channelMeans(graph, graph.emit("Mul", [centered, centered])) };
}

function valuesPerChannel(map: TensorType): number {
  return ir.elementCount(map.shape.with(1, 1));
}

function normalize(graph: OnnxGraph, operands: readonly string[], epsilon: number): string {
  return graph.emit("BatchNormalization", operands, { epsilon: { float: epsilon } });
}

export const mapLowerings: Lowerings<MapOp, OnnxGraph, string> = {
  conv: (graph, operands, node) => graph.emit("Conv", operands, convAttrs(node)),
  conv_input_grad(graph, [dy, filter], node) {
    const { stride, groups } = node.attrs;
    if (stride > 1 || groups > 1) {
      const unreached = node.shape.slice(2).map((side) => (side - 1) % stride);
      return graph.emit("ConvTranspose", [dy, filter], { ...convAttrs(node), output_padding: unreached });
    }
    // The same as ConvTranspose here, on a faster kernel: convolve with the filter turned about.
    const [outputs, inputs, kernel] = ir.mapShape(node.inputs[1]);
    const taps = graph.transpose(graph.reshape(filter, [outputs, inputs, -1]), [2, 1, 0]);
    const reversed = graph.emit("Gather", [taps, graph.ints([...Array(kernel * kernel).keys()].reverse())]);
    const turned = graph.reshape(graph.transpose(reversed, [1, 2, 0]), [inputs, outputs, kernel, kernel]);
    return graph.emit("Conv", [dy, turned], convAttrs(node));
  },
  conv_filter_grad(graph, [x, dy], node) {
    const [outputs, inputs, kernel] = ir.mapShape(node);
    const rows = [
      windowRows(graph, dy, node.inputs[1], 1, 1),
      windowRows(graph, x, node.inputs[0], kernel, node.attrs.stride),
    ];
    return graph.transpose(
      graph.reshape(graph.emit("Gemm", rows, { transA: 1 }), [outputs, kernel, kernel, inputs]),
      [0, 3, 1, 2],
    );
  },
  bias_add: (graph, [x, bias]) => graph.withBias(x, bias) ?? graph.emit("Add", [x, graph.reshape(bias, [1, -1, 1, 1])]),

  batch_norm(graph, [x, scale, shift], { attrs }) {
    const { mean, variance } = moments(graph, x);
    return normalize(graph, [x, scale, shift, graph.reshape(mean, [-1]), graph.reshape(variance, [-1])], attrs.epsilon);
  },
  batch_statistic(graph, [x], { inputs: [map], attrs }) {
    const { mean, variance } = moments(graph, x);
    const count = valuesPerChannel(map);
    const unbiased = graph.emit("Mul", [variance, graph.float(count / Math.max(1, count - 1))]);
    return graph.reshape(attrs.of === "mean" ? mean : unbiased, [-1]);
  },
  batch_norm_grad(graph, [x, scale, , dy], { inputs: [map], attrs: { epsilon, of } }) {
    const { centered, variance } = moments(graph, x);
    const spread = graph.emit("Add", [variance, graph.float(epsilon)]);
    const meanDy = channelMeans(graph, dy);
    const covariance = channelMeans(graph, graph.emit("Mul", [dy, centered]));
    if (of !== "map") {
      const mean = of === "shift" ? meanDy : graph.emit("Div", [covariance, graph.emit("Sqrt", [spread])]);
      return graph.reshape(graph.emit("Mul", [mean, graph.float(valuesPerChannel(map))]), [-1]);
    }
    // dx = scale / deviation × (dy - centered × covariance / spread - mean dy). The outer part of
    // that is itself a normalisation, which takes one pass over the map.
    const decorrelated = graph.emit("Sub", [
      dy,
      graph.emit("Mul", [centered, graph.emit("Div", [covariance, spread])]),
    ]);
    const noShift = graph.constant(new Float32Array(ir.dim(map, 1)), [ir.dim(map, 1)]);
    return normalize(
      graph,
      [decorrelated, scale, noShift, graph.reshape(meanDy, [-1]), graph.reshape(variance, [-1])],
      epsilon,
    );
  },
  frozen_norm: (graph, operands, { attrs }) => normalize(graph, operands, attrs.epsilon),

  max_pool: (graph, operands, { attrs }) => graph.emit("MaxPool", operands, windowAttrs(attrs.kernel, attrs.stride)),
  max_pool_grad(graph, [x, dy], { shape, attrs }) {
    // MaxUnpool would overwrite where windows overlap.
    const winners = graph.emitIndices("MaxPool", [x], windowAttrs(attrs.kernel, attrs.stride));
    return graph.reshape(
      graph.scatterAdd(graph.zeros([ir.elementCount(shape)]), 0, graph.reshape(winners, [-1]), graph.reshape(dy, [-1])),
      shape,
    );
  },
  resize(graph, [x], node) {
    const [map] = node.inputs;
    const growth = wholeGrowth(map.shape, node.shape);
    if (growth) {
      const attrs: Attrs =
        node.attrs.mode === "bilinear"
          ? { mode: "linear", coordinate_transformation_mode: "half_pixel" }
          : { mode: "nearest", coordinate_transformation_mode: "asymmetric", nearest_mode: "floor" };
      return graph.emit("Resize", [x, "", graph.constant(Float32Array.of(1, 1, growth, growth), [4])], attrs);
    }
    if (node.attrs.mode === "nearest") {
      const along = (value: string, axis: number) =>
        graph.emit("Gather", [value, graph.ints(nearestCells(ir.dim(map, axis), ir.dim(node, axis)))], { axis });
      return along(along(x, 2), 3);
    }
    const leading = graph.emit("Slice", [graph.emit("Shape", [x]), graph.ints([0]), graph.ints([2])]);
    const sizes = graph.emit("Concat", [leading, graph.ints(node.shape.slice(2))], { axis: 0 });
    return graph.emit("Resize", [x, "", "", sizes], { mode: "linear", coordinate_transformation_mode: "half_pixel" });
  },
  resize_grad(graph, [dy], node) {
    // Resizing multiplies by one matrix on each side, so its gradient multiplies by their transposes.
    const along = (value: string, axis: number) => {
      const [from, to] = [ir.dim(node, axis), ir.dim(node.inputs[0], axis)];
      const weights = graph.constant(interpolationMatrix(from, to, node.attrs.mode), [to, from]);
      return graph.transpose(graph.emit("MatMul", [value, weights]), [0, 1, 3, 2]);
    };
    return along(along(dy, 3), 2);
  },
};
