/** TensorFlow's forms of the operators that work on any tensor. */
import * as ir from "../../ir/index.js";
import type { Tensor } from "../../ir/index.js";
import type { Lowerings, MapOp, RegionOp } from "../lowering.js";
import {
  FLOAT,
  inOrder,
  noKernel,
  plainOrder,
  stored,
  typeAttr,
  type AxisOrder,
  type Stored,
  type TensorFlowGraph,
} from "./graph.js";
import type { Attr } from "./schema.js";

/** The order that leaves the largest operand where it is. Among equals, a convolution's wins. */
function cheapestOrder(operands: readonly [Stored, ...Stored[]]): AxisOrder {
  const weight = ({ shape, order }: Stored) =>
    shape.length === 0 ? 0 : ir.elementCount(shape) + (order.join() === plainOrder(shape).join() ? 0 : 0.5);
  return operands.reduce((best, operand) => (weight(operand) > weight(best) ? operand : best)).order;
}

function elementwise(op: string, attrs = (last: Stored): Record<string, Attr> => ({ T: typeAttr(last.dtype) })) {
  return (graph: TensorFlowGraph, operands: readonly [Stored, ...Stored[]], node: Tensor): Stored => {
    const order = cheapestOrder(operands);
    const inputs = operands.map((operand) => graph.arranged(operand, order));
    return stored(graph.emit(op, inputs, attrs(operands.at(-1) ?? operands[0])), node, order);
  };
}

const logical = (op: string) => elementwise(op, () => ({}));

function reduction(op: string) {
  return (graph: TensorFlowGraph, [x]: readonly [Stored], node: ir.Node<"reduce_sum" | "reduce_max">): Stored => {
    const axes = graph.ints(node.attrs.axes.map((axis) => x.order.indexOf(axis)));
    return stored(graph.emit(op, [x.ref, axes], { ...FLOAT, keep_dims: { b: true } }), node, x.order);
  };
}

const SCATTER = { ...FLOAT, Tindices: typeAttr("int32") };

export const tensorLowerings: Lowerings<Exclude<ir.Op, MapOp | RegionOp>, TensorFlowGraph, Stored> = {
  input: (graph, _, node) => graph.placeholder(node.attrs.name, node),
  variable: (graph, _, { attrs }) => graph.read(attrs),
  constant: (graph, _, node) => stored(graph.constant(node.attrs.data, node.shape), node),

  neg: elementwise("Neg"),
  abs: elementwise("Abs"),
  sign: elementwise("Sign"),
  exp: elementwise("Exp"),
  log: elementwise("Log"),
  sqrt: elementwise("Sqrt"),
  relu: elementwise("Relu"),
  // ReluGrad's CPU kernel is not vectorised, and takes four times as long.
  relu_grad: elementwise("LeakyReluGrad", () => ({ ...FLOAT, alpha: { f: 0 } })),
  sigmoid: elementwise("Sigmoid"),
  tanh: elementwise("Tanh"),
  softplus: elementwise("Softplus"),
  power: (graph, [x], { attrs }) => ({ ...x, ref: graph.emit("Pow", [x.ref, graph.float(attrs.exponent)]) }),
  stop_gradient: (_, [x]) => x,
  cast: (graph, [x], node) =>
    stored(graph.emit("Cast", [x.ref], { SrcT: typeAttr(x.dtype), DstT: typeAttr(node.dtype) }), node, x.order),
  quantize: noKernel,
  dequantize: noKernel,
  add: elementwise("AddV2"),
  sub: elementwise("Sub"),
  mul: elementwise("Mul"),
  // For integers Div truncates too, and unlike TruncateDiv it has a kernel for a GPU.
  div: (graph, operands, node) => elementwise(node.dtype === "int32" ? "Div" : "RealDiv")(graph, operands, node),
  maximum: elementwise("Maximum"),
  minimum: elementwise("Minimum"),
  less: elementwise("Less"),
  equal: elementwise("Equal"),
  not: logical("LogicalNot"),
  and: logical("LogicalAnd"),
  or: logical("LogicalOr"),
  where: elementwise("SelectV2"),

  reshape: (graph, [x], node) => stored(graph.reshape(graph.arranged(x), node.shape, node.dtype), node),
  transpose: (_, [x], node) => ({
    ...x,
    shape: node.shape,
    order: x.order.map((axis) => node.attrs.order.indexOf(axis)),
  }),
  broadcast(graph, [x], node) {
    const ref = graph.emit("BroadcastTo", [x.ref, graph.ints(inOrder(node.shape, x.order))], { T: typeAttr(x.dtype) });
    return stored(ref, node, x.order);
  },
  concat(graph, parts, node) {
    const order = cheapestOrder(parts);
    const inputs = [...parts.map((part) => graph.arranged(part, order)), graph.int(order.indexOf(node.attrs.axis))];
    return stored(graph.emit("ConcatV2", inputs, { T: typeAttr(node.dtype), N: { i: parts.length } }), node, order);
  },
  slice(graph, [x], node) {
    const starts = x.order.map((axis) => (axis === node.attrs.axis ? node.attrs.start : 0));
    return stored(sliceOf(graph, x, starts, inOrder(node.shape, x.order)), node, x.order);
  },
  pad(graph, [x], node) {
    const { axis, before, after } = node.attrs;
    const widths = graph.ints(
      x.order.flatMap((each) => (each === axis ? [before, after] : [0, 0])),
      [x.order.length, 2],
    );
    return stored(graph.emit("Pad", [x.ref, widths], { T: typeAttr(x.dtype) }), node, x.order);
  },

  reduce_sum: reduction("Sum"),
  reduce_max: reduction("Max"),
  matmul(graph, [a, b], node) {
    if (b.shape.length === 3) {
      const liesTurned = (stack: Stored) => stack.order.join() === "0,2,1";
      const stacks = [a, b].map((stack) => (liesTurned(stack) ? stack.ref : graph.arranged(stack)));
      const turns = { ...FLOAT, adj_x: { b: liesTurned(a) }, adj_y: { b: liesTurned(b) } };
      return stored(graph.emit("BatchMatMulV2", stacks, turns), node);
    }
    const isTurned = (matrix: Stored) => ({ b: matrix.order.join() === "1,0" });
    const attrs = { ...FLOAT, transpose_a: isTurned(a), transpose_b: isTurned(b) };
    if (a.shape.length === 2) return stored(graph.emit("MatMul", [a.ref, b.ref], attrs), node);
    return stored(graph.reshape(graph.emit("MatMul", [graph.asMatrix(a), b.ref], attrs), node.shape), node);
  },

  gather(graph, [x, indices], node) {
    const shared = ir.dim(x, 0) === 1;
    const source = shared ? graph.reshape(graph.arranged(x), x.shape.slice(1), x.dtype) : graph.arranged(x);
    const axis = shared ? 0 : 1;
    const attrs = {
      Tparams: typeAttr(x.dtype),
      Tindices: typeAttr("int32"),
      Taxis: typeAttr("int32"),
      batch_dims: { i: axis },
    };
    return stored(graph.emit("GatherV2", [source, graph.arranged(indices), graph.int(axis)], attrs), node);
  },
  scatter_add(graph, [values, indices], node) {
    const [batch, rows] = [ir.dim(node, 0), node.attrs.rows];
    const segments = graph.acrossBatch(indices, rows);
    const sums = graph.emit("UnsortedSegmentSum", [graph.arranged(values), segments, graph.int(batch * rows)], SCATTER);
    return stored(graph.reshape(sums, node.shape), node);
  },
  choice: (_, [x]) => x,
  top_k: (graph, [x], node) =>
    stored(`${graph.emit("TopKV2", [graph.arranged(x), graph.int(node.attrs.count)])}:1`, node),
  nms(graph, [boxes, scores], node) {
    const [batch, rows] = [ir.dim(node, 0), ir.dim(node, 1)];
    const limits = [graph.int(node.attrs.limit), graph.float(node.attrs.iou), graph.float(-Infinity)];
    const masks = Array.from({ length: batch }, (_, image) => {
      const ofImage = (whole: Stored) => {
        const starts = whole.shape.map((_size, axis) => (axis === 0 ? image : 0));
        const one = sliceOf(graph, { ...whole, ref: graph.arranged(whole) }, starts, whole.shape.with(0, 1));
        return graph.reshape(one, whole.shape.slice(1));
      };
      const kept = graph.emit("NonMaxSuppressionV3", [ofImage(boxes), ofImage(scores), ...limits]);
      const ones = graph.emit("OnesLike", [graph.emit("Cast", [kept], { SrcT: typeAttr("int32"), DstT: FLOAT.T })]);
      return graph.emit("UnsortedSegmentSum", [ones, kept, graph.int(rows)], SCATTER);
    });
    return stored(
      graph.emit("Greater", [graph.emit("Pack", masks, { ...FLOAT, N: { i: batch } }), graph.float(0)]),
      node,
    );
  },
};

/** `starts` and `lengths` follow the stored order. */
export function sliceOf(
  graph: TensorFlowGraph,
  x: Pick<Stored, "ref" | "dtype">,
  starts: readonly number[],
  lengths: readonly number[],
): string {
  return graph.emit("Slice", [x.ref, graph.ints(starts), graph.ints(lengths)], {
    T: typeAttr(x.dtype),
    Index: typeAttr("int32"),
  });
}
