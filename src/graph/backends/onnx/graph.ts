/** An ONNX graph under construction. A value is its name. Forms are valid from opset 13 to 17, where the operator is. */
import { Float16Array } from "@petamoriken/float16";
import onnxProto, { type onnx } from "onnx-proto";
import type { HostTensor } from "../../../base/host-tensor.js";
import { ANY_BATCH, remembered, type DType, type Shape, type TensorType } from "../../ir/index.js";
import { bytesOf, constantKey } from "../lowering.js";

const { AttributeProto, TensorProto } = onnxProto.onnx;

const ELEMENT_TYPES = {
  float32: TensorProto.DataType.FLOAT,
  int32: TensorProto.DataType.INT32,
  int64: TensorProto.DataType.INT64,
  bool: TensorProto.DataType.BOOL,
  float16: TensorProto.DataType.FLOAT16,
  int8: TensorProto.DataType.INT8,
  uint8: TensorProto.DataType.UINT8,
} as const;

/** A constant that is cast to one of these is stored in it. */
const NARROW_ARRAYS = { float16: Float16Array, int8: Int8Array, uint8: Uint8Array };

/** A bare number is an integer. */
export type Attrs = Record<string, number | string | readonly number[] | { float: number }>;

type Values = HostTensor["data"] | BigInt64Array;

function attributeProto([name, value]: [string, Attrs[string]]): onnx.IAttributeProto {
  const { INT, INTS, FLOAT, STRING } = AttributeProto.AttributeType;
  if (typeof value === "number") return { name, type: INT, i: value };
  if (typeof value === "string") return { name, type: STRING, s: new TextEncoder().encode(value) };
  return "float" in value ? { name, type: FLOAT, f: value.float } : { name, type: INTS, ints: [...value] };
}

export function valueInfo(name: string, { dtype, shape }: TensorType): onnx.IValueInfoProto {
  const dim = shape.map((size) => (size === ANY_BATCH ? { dimParam: "batch" } : { dimValue: size }));
  return { name, type: { tensorType: { elemType: ELEMENT_TYPES[dtype], shape: { dim } } } };
}

interface Constant {
  name: string;
  type: keyof typeof ELEMENT_TYPES;
  shape: Shape;
  data: Values | InstanceType<(typeof NARROW_ARRAYS)[keyof typeof NARROW_ARRAYS]>;
}

function tensorProto({ name, type, shape, data }: Constant): onnx.ITensorProto {
  return { name, dataType: ELEMENT_TYPES[type], dims: [...shape], rawData: bytesOf(data) };
}

interface Emitted {
  op: string;
  inputs: readonly string[];
  outputs: readonly [string, ...string[]];
  attrs: Attrs;
}

export class OnnxGraph {
  private readonly nodes = new Map<string, Emitted>();
  private readonly constants = new Map<string, Constant>();
  private readonly namesByContent = new Map<string, string>();

  /** Adds a node, or finds the equal one: that is how views of one computation come to share it. */
  private add(
    op: string,
    inputs: readonly string[],
    attrs: Attrs,
    name: (unique: string) => Emitted["outputs"],
    identity = "",
  ): string {
    const key = JSON.stringify([op, inputs, attrs, identity]);
    const node = remembered(this.nodes, key, () => ({ op, inputs, attrs, outputs: name(`/${op}_${this.nodes.size}`) }));
    return node.outputs.at(-1) ?? node.outputs[0];
  }

  emit(op: string, inputs: readonly string[], attrs: Attrs = {}): string {
    return this.add(op, inputs, attrs, (unique) => [unique]);
  }

  /** The int64 second result of an operator that gives values and their indices. */
  emitIndices(op: string, inputs: readonly string[], attrs: Attrs = {}): string {
    return this.add(op, inputs, attrs, (unique) => [unique, `${unique}_indices`], "indices");
  }

  /** The convolution that gives `value`, with a bias added; `undefined` when none can take it. */
  withBias(value: string, bias: string): string | undefined {
    const conv = [...this.nodes.values()].findLast(({ outputs }) => outputs[0] === value);
    return conv?.op === "Conv" && conv.inputs.length === 2
      ? this.emit("Conv", [...conv.inputs, bias], conv.attrs)
      : undefined;
  }

  /** Gives a value a public name. */
  expose(value: string, name: string): void {
    this.add("Identity", [value], {}, () => [name], name);
  }

  /** A named constant is never shared, so it can be found and changed in the finished file. */
  constant(data: Values, shape: Shape, name?: string): string {
    name ??= remembered(this.namesByContent, constantKey(data, shape), () => `/constant_${this.constants.size}`);
    const type = data instanceof Float32Array ? "float32" : data instanceof Int32Array ? "int32" : "int64";
    return remembered(this.constants, name, (): Constant => ({ name, type, shape, data })).name;
  }

  ints(values: readonly number[], shape: Shape = [values.length]): string {
    return this.constant(BigInt64Array.from(values, BigInt), shape);
  }

  float(value: number): string {
    return this.constant(Float32Array.of(value), []);
  }

  cast(value: string, to: DType | "int64"): string {
    const source = this.constants.get(value);
    if (!source || !(to === "float16" || to === "int8" || to === "uint8"))
      return this.emit("Cast", [value], { to: ELEMENT_TYPES[to] });
    const [name, values] = [`${value}/${to}`, source.data as HostTensor["data"]];
    this.constants.set(name, { name, type: to, shape: source.shape, data: new NARROW_ARRAYS[to](values) });
    return name;
  }

  /** `ANY_BATCH` is also ONNX's sign for the size that is left over. */
  reshape(value: string, shape: Shape): string {
    return this.emit("Reshape", [value, this.ints(shape)]);
  }

  transpose(value: string, perm: readonly number[]): string {
    return this.emit("Transpose", [value], { perm });
  }

  zeros(shape: Shape): string {
    return this.emit("ConstantOfShape", [this.ints(shape)]);
  }

  slice(value: string, axis: number, start: number, length: number): string {
    return this.emit("Slice", [value, this.ints([start]), this.ints([start + length]), this.ints([axis])]);
  }

  /** 1×C×1×1 from a map. ONNX Runtime is several times faster on neighbouring axes than on all three. */
  perChannel(statistic: "sum" | "mean", map: string): string {
    const over = (value: string, axes: number[]) =>
      statistic === "sum"
        ? this.emit("ReduceSum", [value, this.ints(axes)])
        : this.emit("ReduceMean", [value], { axes });
    return over(over(map, [2, 3]), [0]);
  }

  /** `base`, with values added in at `indices` along `axis`. Unlike ScatterND, safe with repeats. */
  scatterAdd(base: string, axis: number, indices: string, values: string): string {
    return this.emit("ScatterElements", [base, indices, values], { axis, reduction: "add" });
  }

  /** The nodes and constants that `outputs` need. */
  finish(outputs: readonly string[]): Pick<onnx.IGraphProto, "node" | "initializer"> {
    const needed = new Set(outputs);
    const live = [...this.nodes.values()].reverse().filter((node) => {
      const isLive = node.outputs.some((name) => needed.has(name));
      if (isLive) node.inputs.forEach((name) => needed.add(name));
      return isLive;
    });
    return {
      node: live.reverse().map(({ op, inputs, outputs, attrs }) => ({
        name: outputs[0],
        opType: op,
        input: [...inputs],
        output: [...outputs],
        attribute: Object.entries(attrs).map(attributeProto),
      })),
      initializer: [...this.constants.values()].filter(({ name }) => needed.has(name)).map(tensorProto),
    };
  }
}
