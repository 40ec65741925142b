/** ONNX's forms of the operators that work on any tensor. */
import * as ir from "../../ir/index.js";
import type { Tensor } from "../../ir/index.js";
import type { Lowerings, MapOp, RegionOp } from "../lowering.js";
import type { OnnxGraph } from "./graph.js";
import { NMS_IOU, STATE } from "./names.js";

const direct = (op: string) => (graph: OnnxGraph, operands: readonly string[]) => graph.emit(op, operands);

/** Against a scalar, ONNX Runtime works along the last axis, however short. At equal ranks it finds the longest run. */
const broadcasting =
  (op: string) =>
  (graph: OnnxGraph, operands: readonly string[], { shape, inputs }: Tensor) => {
    const ones = shape.map(() => 1);
    const atRank = (operand: string, index: number) => {
      const given = inputs[index];
      if (shape.at(-1) !== 1 || given?.shape.length !== 0) return operand;
      return given.op === "constant" ? graph.constant(given.attrs.data, ones) : graph.reshape(operand, ones);
    };
    return graph.emit(op, operands.map(atRank));
  };

export const tensorLowerings: Lowerings<Exclude<ir.Op, MapOp | RegionOp>, OnnxGraph, string> = {
  input: (_graph, _, { attrs }) => attrs.name,
  variable: (_graph, _, { attrs }) => STATE + attrs.name,
  constant: (graph, _, { attrs }) => graph.constant(attrs.data, attrs.shape),

  neg: direct("Neg"),
  abs: direct("Abs"),
  sign: direct("Sign"),
  exp: direct("Exp"),
  log: direct("Log"),
  sqrt: direct("Sqrt"),
  relu: direct("Relu"),
  relu_grad: (graph, [dy, y]) =>
    graph.emit("Mul", [dy, graph.cast(graph.emit("Greater", [y, graph.float(0)]), "float32")]),
  sigmoid: direct("Sigmoid"),
  tanh: direct("Tanh"),
  softplus: direct("Softplus"),
  power: (graph, [x], { attrs }) => graph.emit("Pow", [x, graph.float(attrs.exponent)]),
  stop_gradient: (_, [x]) => x,
  cast: (graph, [x], { dtype }) => graph.cast(x, dtype),
  quantize: direct("QuantizeLinear"),
  dequantize: (graph, operands, { inputs: [, scale] }) =>
    graph.emit("DequantizeLinear", operands, scale.shape.length > 0 ? { axis: 0 } : {}),
  add: broadcasting("Add"),
  sub: broadcasting("Sub"),
  mul: broadcasting("Mul"),
  div: broadcasting("Div"),
  maximum: broadcasting("Max"),
  minimum: broadcasting("Min"),
  less: broadcasting("Less"),
  equal: broadcasting("Equal"),
  not: direct("Not"),
  and: broadcasting("And"),
  or: broadcasting("Or"),
  where: broadcasting("Where"),

  reshape: (graph, [x], { shape }) => graph.reshape(x, shape),
  transpose: (graph, [x], { attrs }) => graph.transpose(x, attrs.order),
  broadcast: (graph, [x], { shape }) => graph.emit("Expand", [x, graph.ints(shape.map(Math.abs))]),
  concat: (graph, parts, { attrs }) => graph.emit("Concat", parts, { axis: attrs.axis }),
  slice: (graph, [x], { attrs: { axis, start, length } }) => graph.slice(x, axis, start, length),
  pad(graph, [x], { shape, attrs: { axis, before, after } }) {
    const widths = [before, after].flatMap((width) => shape.map((_, each) => (each === axis ? width : 0)));
    return graph.emit("Pad", [x, graph.ints(widths)]);
  },

  reduce_sum(graph, [x], { inputs: [map], attrs: { axes } }) {
    const isPerChannel = map.shape.length === 4 && axes.join() === "0,2,3";
    return isPerChannel ? graph.perChannel("sum", x) : graph.emit("ReduceSum", [x, graph.ints(axes)]);
  },
  reduce_max: (graph, [x], { attrs }) => graph.emit("ReduceMax", [x], { axes: attrs.axes }),
  matmul: direct("MatMul"),

  gather(graph, [x, indices], { inputs: [source], shape }) {
    if (ir.dim(source, 0) === 1) return graph.emit("Gather", [graph.reshape(x, source.shape.slice(1)), indices]);
    return graph.emit("GatherND", [x, graph.reshape(graph.cast(indices, "int64"), shape.with(2, 1))], {
      batch_dims: 1,
    });
  },
  scatter_add(graph, [values, indices], { inputs: [{ shape: given }], shape }) {
    const perValue = graph.emit("Expand", [graph.reshape(indices, given.with(2, 1)), graph.ints(given)]);
    return graph.scatterAdd(graph.zeros(shape), 1, perValue, values);
  },
  choice: (_, [x]) => x,
  top_k: (graph, [x], { attrs }) => graph.cast(graph.emitIndices("TopK", [x, graph.ints([attrs.count])]), "int32"),
  nms(graph, [boxes, scores], node) {
    const iou = graph.constant(Float32Array.of(node.attrs.iou), [1], node.attrs.inner ? undefined : NMS_IOU);
    const asOneClass = graph.reshape(scores, [ir.dim(node, 0), 1, ir.dim(node, 1)]);
    // Rows of image, class and box.
    const kept = graph.emit("NonMaxSuppression", [boxes, asOneClass, graph.ints([node.attrs.limit]), iou]);
    const places = graph.emit("Gather", [kept, graph.ints([0, 2])], { axis: 1 });
    const classZero = graph.cast(graph.emit("Gather", [kept, graph.ints([1], [])], { axis: 1 }), "float32");
    const zeros = graph.emit("ConstantOfShape", [graph.emit("Shape", [scores])]);
    const marks = graph.emit("ScatterND", [zeros, places, graph.emit("Add", [classZero, graph.float(1)])]);
    return graph.emit("Greater", [marks, graph.float(0)]);
  },
};
