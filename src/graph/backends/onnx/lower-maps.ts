/**
 * ONNX's forms of the operators on N×C×H×W maps. ONNX has no gradient operators, so those are
 * built from forward ones.
 */
import * as ir from "../../ir/index.js";
import type { TensorType } from "../../ir/index.js";
import { wholeGrowth, type Lowerings, type MapOp } from "../lowering.js";
import type { Attrs, OnnxGraph } from "./graph.js";
import { interpolationMatrix, nearestCells } from "./interpolation.js";
import { convolutionLowerings, windowAttrs } from "./lower-convolutions.js";

/** The mean and biased variance are 1×C×1×1. */
function moments(graph: OnnxGraph, x: string): { mean: string; variance: string; centered: string } {
  const mean = graph.perChannel("mean", x);
  const centered = graph.emit("Sub", [x, mean]);
  return { mean, centered, variance: graph.perChannel("mean", graph.emit("Mul", [centered, centered])) };
}

function valuesPerChannel(map: TensorType): number {
  return ir.elementCount(map.shape.with(1, 1));
}

function zeroPerChannel(graph: OnnxGraph, map: TensorType): string {
  return graph.constant(new Float32Array(ir.dim(map, 1)), [ir.dim(map, 1)]);
}

function normalize(graph: OnnxGraph, operands: readonly string[], epsilon: number): string {
  return graph.emit("BatchNormalization", operands, { epsilon: { float: epsilon } });
}

export const mapLowerings: Lowerings<MapOp, OnnxGraph, string> = {
  ...convolutionLowerings,
  bias_add: (graph, [x, bias]) => graph.withBias(x, bias) ?? graph.emit("Add", [x, graph.reshape(bias, [1, -1, 1, 1])]),

  // From the centred map, which the gradient keeps anyway, so that the map itself can be freed.
  batch_norm(graph, [x, scale, shift], node) {
    const { centered, variance } = moments(graph, x);
    const operands = [centered, scale, shift, zeroPerChannel(graph, node), graph.reshape(variance, [-1])];
    return normalize(graph, operands, node.attrs.epsilon);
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
    const meanDy = graph.perChannel("mean", dy);
    const covariance = graph.perChannel("mean", graph.emit("Mul", [dy, centered]));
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
    return normalize(
      graph,
      [decorrelated, scale, zeroPerChannel(graph, map), graph.reshape(meanDy, [-1]), graph.reshape(variance, [-1])],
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
    const growth = node.attrs.mode === "nearest" && wholeGrowth(node.shape, node.inputs[0].shape);
    if (growth) {
      const means = graph.emit("AveragePool", [dy], windowAttrs(growth, growth, 0));
      return graph.emit("Mul", [means, graph.float(growth * growth)]);
    }
    // Resizing multiplies by one matrix on each side, so its gradient multiplies by their transposes.
    const along = (value: string, axis: number) => {
      const [from, to] = [ir.dim(node, axis), ir.dim(node.inputs[0], axis)];
      const weights = graph.constant(interpolationMatrix(from, to, node.attrs.mode), [to, from]);
      return graph.transpose(graph.emit("MatMul", [value, weights]), [0, 1, 3, 2]);
    };
    return along(along(dy, 3), 2);
  },
};
