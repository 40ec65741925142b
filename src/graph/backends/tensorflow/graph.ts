/**
 * A TensorFlow graph under construction. Its CPU kernels want maps as N×H×W×C and filters as
 * H×W×I×O, so each value remembers the order in which its axes are stored, and is transposed only
 * when an operator needs another.
 */
import {
  dim,
  GraphError,
  remembered,
  type DType,
  type Shape,
  type Tensor,
  type TensorType,
  type Variable,
} from "../../ir/index.js";
import { bytesOf, constantKey } from "../lowering.js";
import { DATA_TYPES, shapeProto, type Attr, type NodeDef } from "./schema.js";

/** Stored axis i is the graph's axis `order[i]`. */
export type AxisOrder = readonly number[];

/** Its shape is in the graph's own order. */
export interface Stored extends TensorType {
  /** A node's name, with `:1` for its second result. */
  readonly ref: string;
  readonly order: AxisOrder;
}

export const MAP_ORDER = [0, 2, 3, 1];
export const FILTER_ORDER = [2, 3, 1, 0];

export const plainOrder = (shape: Shape): AxisOrder => [...shape.keys()];
export const inOrder = (values: readonly number[], order: AxisOrder): number[] =>
  order.flatMap((axis) => values[axis] ?? []);
export const typeAttr = (dtype: DType): Attr => ({ type: DATA_TYPES[dtype] });
export const FLOAT = { T: typeAttr("float32") };

export function stored(ref: string, { shape, dtype }: TensorType, order = plainOrder(shape)): Stored {
  return { ref, order, shape, dtype };
}

export const asMap = (ref: string, type: TensorType): Stored => stored(ref, type, MAP_ORDER);
export const bothSides = (size: number): Attr => ({ list: { i: [1, size, size, 1] } });
export const margins = (width: number): number[] => [0, 0, width, width, width, width, 0, 0];

export function variableOrder({ shape }: Variable): AxisOrder {
  return shape.length === 4 ? FILTER_ORDER : plainOrder(shape);
}

export class TensorFlowGraph {
  private readonly byKey = new Map<string, NodeDef>();

  get nodes(): NodeDef[] {
    return [...this.byKey.values()];
  }

  /** Adds a node, or finds the equal one: that is how views of one kernel come to share it. */
  emit(
    op: string,
    input: readonly string[],
    attr: Record<string, Attr> = FLOAT,
    key = JSON.stringify([op, input, attr]),
  ): string {
    return remembered(this.byKey, key, () => ({ name: `${op}_${this.byKey.size}`, op, input, attr })).name;
  }

  constant(data: Float32Array | Int32Array, shape: Shape): string {
    const dtype = data instanceof Int32Array ? DATA_TYPES.int32 : DATA_TYPES.float32;
    const value = { tensor: { dtype, shape: shapeProto(shape), content: bytesOf(data) } };
    return this.emit("Const", [], { dtype: { type: dtype }, value }, constantKey(data, shape));
  }

  ints(values: readonly number[], shape: Shape = [values.length]): string {
    return this.constant(Int32Array.from(values), shape);
  }

  int(value: number): string {
    return this.ints([value], []);
  }

  float(value: number): string {
    return this.constant(Float32Array.of(value), []);
  }

  placeholder(name: string, type: TensorType): Stored {
    const attr = { dtype: typeAttr(type.dtype), shape: { shape: shapeProto(type.shape) } };
    return stored(this.emit("Placeholder", [], attr, JSON.stringify([name, attr])), type);
  }

  reshape(ref: string, shape: Shape, dtype: DType = "float32"): string {
    return this.emit("Reshape", [ref, this.ints(shape)], { T: typeAttr(dtype) });
  }

  /** The value with its axes stored in `order`. A scalar has only one. */
  arranged(value: Stored, order: AxisOrder = plainOrder(value.shape)): string {
    if (value.shape.length === 0 || order.join() === value.order.join()) return value.ref;
    const longAxes = (axes: AxisOrder) => axes.filter((axis) => value.shape[axis] !== 1).join();
    if (longAxes(order) === longAxes(value.order))
      return this.reshape(value.ref, inOrder(value.shape, order), value.dtype);
    const permutation = order.map((axis) => value.order.indexOf(axis));
    return this.emit("Transpose", [value.ref, this.ints(permutation)], { T: typeAttr(value.dtype) });
  }

  /** Every axis but the last, joined into one. */
  asMatrix(value: Stored): string {
    return this.reshape(this.arranged(value), [-1, dim(value, -1)]);
  }

  /** Indices into each image's own `rows` become indices into the rows of the whole batch. */
  acrossBatch(indices: Stored, rows: number): string {
    const firstRows = this.ints(
      Array.from({ length: dim(indices, 0) }, (_, image) => image * rows),
      indices.shape.map((size, axis) => (axis === 0 ? size : 1)),
    );
    return this.emit("AddV2", [this.arranged(indices), firstRows], { T: typeAttr("int32") });
  }

  private handle(variable: Variable): string {
    const shape = { shape: shapeProto(inOrder(variable.shape, variableOrder(variable))) };
    return this.emit("VarHandleOp", [], { dtype: FLOAT.T, shape, shared_name: { s: variable.name } });
  }

  read(variable: Variable): Stored {
    const ref = this.emit("ReadVariableOp", [this.handle(variable)], { dtype: FLOAT.T });
    return stored(ref, { shape: variable.shape, dtype: "float32" }, variableOrder(variable));
  }

  /** Swaps the variable's buffer for another, so whoever read it before keeps the old values. */
  assign(variable: Variable, value: Stored, after: readonly string[]): string {
    const inputs = [this.handle(variable), this.arranged(value, variableOrder(variable)), ...controlInputs(after)];
    return this.emit("AssignVariableOp", inputs, { dtype: FLOAT.T });
  }
}

export function noKernel(_graph: TensorFlowGraph, _operands: unknown, { op }: Tensor): never {
  throw new GraphError(`TensorFlow has no form of ${op}`);
}

export function controlInputs(nodes: readonly string[]): string[] {
  return nodes.map((name) => `^${name}`);
}
