/** TensorFlow's native kernels for maps, with only the attributes that version 2.8 has. */
import * as ir from "../../ir/index.js";
import { wholeGrowth, type Lowerings, type MapOp } from "../lowering.js";
import {
  asMap,
  bothSides,
  FLOAT,
  inOrder,
  MAP_ORDER,
  margins,
  stored,
  type Stored,
  type TensorFlowGraph,
} from "./graph.js";
import { convolutionLowerings } from "./lower-convolutions.js";
import { sliceOf } from "./lower-tensors.js";
import type { Attr } from "./schema.js";

const LOWEST_FLOAT = -3.4e38;

function normAttrs(epsilon: number): Record<string, Attr> {
  return { ...FLOAT, U: FLOAT.T, epsilon: { f: epsilon }, is_training: { b: true } };
}

/** Results: the map, its mean, its unbiased variance, and three that the backward kernel needs. */
function batchNormKernel(
  graph: TensorFlowGraph,
  [x, scale, shift]: readonly [Stored, Stored, Stored, ...Stored[]],
  epsilon: number,
): string {
  const none = graph.constant(new Float32Array(), [0]);
  return graph.emit(
    "FusedBatchNormV3",
    [graph.arranged(x, MAP_ORDER), scale.ref, shift.ref, none, none],
    normAttrs(epsilon),
  );
}

function poolAttrs({ kernel, stride }: ir.PoolWindow): Record<string, Attr> {
  return { ...FLOAT, ksize: bothSides(kernel), strides: bothSides(stride), padding: { s: "VALID" } };
}

function maxPoolKernel(graph: TensorFlowGraph, x: Stored, window: ir.PoolWindow): { padded: string; pooled: string } {
  const widths = graph.ints(margins(ir.paddingOf(window.kernel)), [4, 2]);
  const padded = graph.emit("PadV2", [graph.arranged(x, MAP_ORDER), widths, graph.float(LOWEST_FLOAT)]);
  return { padded, pooled: graph.emit("MaxPool", [padded], poolAttrs(window)) };
}

const HALF_PIXEL = { ...FLOAT, half_pixel_centers: { b: true } };

export const mapLowerings: Lowerings<MapOp, TensorFlowGraph, Stored> = {
  ...convolutionLowerings,
  bias_add: (graph, [x, bias], node) => asMap(graph.emit("BiasAdd", [graph.arranged(x, MAP_ORDER), bias.ref]), node),

  batch_norm: (graph, operands, node) => asMap(batchNormKernel(graph, operands, node.attrs.epsilon), node),
  batch_statistic: (graph, operands, node) =>
    stored(`${batchNormKernel(graph, operands, node.attrs.epsilon)}:${node.attrs.of === "mean" ? 1 : 2}`, node),
  batch_norm_grad(graph, operands, node) {
    const [x, scale, , dy] = operands;
    const { epsilon, of } = node.attrs;
    const forward = batchNormKernel(graph, operands, epsilon);
    const inputs = [
      graph.arranged(dy, MAP_ORDER),
      graph.arranged(x, MAP_ORDER),
      scale.ref,
      `${forward}:3`,
      `${forward}:4`,
      `${forward}:5`,
    ];
    const backward = graph.emit("FusedBatchNormGradV3", inputs, normAttrs(epsilon));
    return of === "map" ? asMap(backward, node) : stored(`${backward}:${of === "scale" ? 1 : 2}`, node);
  },
  // TensorFlow would merge its own kernel into the convolution ahead, which is 15 times slower without AVX-512.
  frozen_norm(graph, [x, scale, shift, mean, variance], node) {
    const spread = graph.emit("AddV2", [variance.ref, graph.float(node.attrs.epsilon)]);
    const gain = graph.emit("Mul", [scale.ref, graph.emit("Rsqrt", [spread])]);
    const offset = graph.emit("Sub", [shift.ref, graph.emit("Mul", [mean.ref, gain])]);
    return asMap(graph.emit("BiasAdd", [graph.emit("Mul", [graph.arranged(x, MAP_ORDER), gain]), offset]), node);
  },

  max_pool: (graph, [x], node) => asMap(maxPoolKernel(graph, x, node.attrs).pooled, node),
  max_pool_grad(graph, [x, dy], node) {
    const { padded, pooled } = maxPoolKernel(graph, x, node.attrs);
    const ref = graph.emit("MaxPoolGrad", [padded, pooled, graph.arranged(dy, MAP_ORDER)], poolAttrs(node.attrs));
    const margin = ir.paddingOf(node.attrs.kernel);
    return asMap(
      sliceOf(graph, { ref, dtype: "float32" }, [0, margin, margin, 0], inOrder(node.shape, MAP_ORDER)),
      node,
    );
  },
  resize(graph, [x], node) {
    const inputs = [graph.arranged(x, MAP_ORDER), graph.ints(node.shape.slice(2))];
    const bilinear = node.attrs.mode === "bilinear";
    return asMap(
      bilinear ? graph.emit("ResizeBilinear", inputs, HALF_PIXEL) : graph.emit("ResizeNearestNeighbor", inputs),
      node,
    );
  },
  resize_grad(graph, [dy], node) {
    const gradient = graph.arranged(dy, MAP_ORDER);
    if (node.attrs.mode === "bilinear") {
      // The kernel reads only the shape of its second input.
      const original = graph.emit("Fill", [graph.ints(inOrder(node.shape, MAP_ORDER)), graph.float(0)]);
      return asMap(graph.emit("ResizeBilinearGrad", [gradient, original], HALF_PIXEL), node);
    }
    const growth = wholeGrowth(node.shape, dy.shape);
    if (!growth)
      return asMap(graph.emit("ResizeNearestNeighborGrad", [gradient, graph.ints(node.shape.slice(2))]), node);
    const means = graph.emit("AvgPool", [gradient], poolAttrs({ kernel: growth, stride: growth }));
    return asMap(graph.emit("Mul", [means, graph.float(growth * growth)]), node);
  },
};
