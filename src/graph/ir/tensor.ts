/**
 * The graph's one node type. A node is immutable and has one result; a graph is whatever its
 * roots reach. Maps are N×C×H×W and filters O×I×H×W, as in PyTorch, whatever a back end stores.
 */
import type { Signatures } from "./operators.js";

/** The last three come only from the passes in `precision/`, and only the ONNX back end takes them. */
export type DType = "float32" | "int32" | "bool" | "float16" | "int8" | "uint8";
export type Shape = readonly number[];

/** The one symbolic dimension. Only deployment graphs use it; training knows its batch. */
export const ANY_BATCH = -1;

export interface TensorType {
  readonly dtype: DType;
  readonly shape: Shape;
}

export type Op = keyof Signatures;
export type Attrs<K extends Op> = Signatures[K]["attrs"];

/** What an operator family declares of each member: how many operands, and which settings. */
export interface Signature<Arity extends keyof Tuples<never>, Settings = Record<string, never>> {
  arity: Arity;
  attrs: Settings;
}

interface Tuples<T> {
  0: readonly [];
  1: readonly [T];
  2: readonly [T, T];
  3: readonly [T, T, T];
  4: readonly [T, T, T, T];
  5: readonly [T, T, T, T, T];
  many: readonly [T, ...T[]];
  "three or more": readonly [T, T, T, ...T[]];
}

/** One `T` for each operand of `K`. */
export type Operands<K extends Op, T> = Tuples<T>[Signatures[K]["arity"]];

export interface Node<K extends Op> extends TensorType {
  readonly op: K;
  readonly inputs: Operands<K, Tensor>;
  readonly attrs: Attrs<K>;
}
export type Tensor = { [K in Op]: Node<K> }[Op];

export interface Rule<K extends Op> {
  /** The result's type. Throws `GraphError` when the operands do not fit. */
  type(inputs: Operands<K, Tensor>, attrs: Attrs<K>): TensorType;
  /**
   * One gradient for each operand, or `undefined` where none flows. A result may keep the
   * broadcast shape: the driver sums it back. "blocked" passes nothing on purpose; "backward"
   * marks operators that only a gradient contains, and that cannot be differentiated again.
   */
  gradient: "blocked" | "backward" | ((dy: Tensor, node: Node<K>) => readonly (Tensor | undefined)[]);
}
export type Rules<K extends Op> = { [Member in K]: Rule<Member> };

/** A malformed graph. The elaborator checks specs first, so this is a fault in the compiler. */
export class GraphError extends Error {}

export function ensure(condition: boolean, problem: string, ...operands: TensorType[]): asserts condition {
  if (!condition) throw new GraphError(`${problem}: ${operands.map(formatType).join(", ")}`);
}

/** Makes the constructor of a family's nodes, which types each node as it is built. */
export function nodeMaker<Family extends Op>(rules: Rules<Family>) {
  return <K extends Family>(op: K, inputs: Operands<K, Tensor>, attrs: Attrs<K>): Tensor => {
    const { dtype, shape } = rules[op].type(inputs, attrs);
    return { op, inputs, attrs, dtype, shape } as Tensor;
  };
}

export function formatType({ dtype, shape }: TensorType): string {
  return `${dtype}[${shape.map((size) => (size === ANY_BATCH ? "N" : size)).join(",")}]`;
}

export function elementCount(shape: Shape): number {
  return shape.reduce((count, size) => count * size, 1);
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((size, axis) => size === b[axis]);
}

/** The size of one axis; negative axes count from the end. */
export function dim(tensor: { readonly shape: Shape }, axis: number): number {
  const size = tensor.shape.at(axis);
  if (size === undefined) throw new GraphError(`no axis ${axis} in [${tensor.shape.join(",")}]`);
  return size;
}

export function mapShape(map: TensorType): readonly [batch: number, channels: number, height: number, width: number] {
  ensure(map.shape.length === 4, "expected four axes", map);
  return [dim(map, 0), dim(map, 1), dim(map, 2), dim(map, 3)];
}
