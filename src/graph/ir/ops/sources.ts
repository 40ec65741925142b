/** The graph's leaves: what is fed, what is stored and what is fixed. */
import type { HostTensor } from "../../../base/host-tensor.js";
import {
  elementCount,
  ensure,
  nodeMaker,
  type DType,
  type Rules,
  type Shape,
  type Signature,
  type Tensor,
} from "../tensor.js";

export type Initializer =
  | { readonly kind: "constant"; readonly value: number }
  | { readonly kind: "normal"; readonly std: number }
  | { readonly kind: "uniform"; readonly bound: number };

/** Named float32 state that lives in the engine between calls. */
export interface Variable {
  readonly name: string;
  readonly shape: Shape;
  /** Only a "weight" is learned and counted as a parameter. */
  readonly role: "weight" | "statistic" | "optimizer" | "average";
  readonly initial: Initializer;
}

/** Whether it is part of the network, and not of what only training keeps. */
export const isOfNetwork = ({ role }: Variable): boolean => role === "weight" || role === "statistic";

export interface SourceSignatures {
  input: Signature<0, { name: string; dtype: DType; shape: Shape }>;
  variable: Signature<0, Variable>;
  constant: Signature<0, HostTensor>;
}

export const sourceRules: Rules<keyof SourceSignatures> = {
  input: { type: (_, type) => type, gradient: "blocked" },
  variable: { type: (_, { shape }) => ({ dtype: "float32", shape }), gradient: "blocked" },
  constant: {
    type(_, { shape, data }) {
      const type = { dtype: data instanceof Int32Array ? "int32" : "float32", shape } as const;
      ensure(data.length === elementCount(shape), `a constant has ${data.length} values`, type);
      return type;
    },
    gradient: "blocked",
  },
};

const make = nodeMaker(sourceRules);

export function input(name: string, shape: Shape, dtype: "float32" | "int32" = "float32"): Tensor {
  return make("input", [], { name, dtype, shape });
}

export function variable(declaration: Variable): Tensor {
  return make("variable", [], declaration);
}

export function constant(
  values: Float32Array | Int32Array | readonly number[],
  shape: Shape = [values.length],
): Tensor {
  const data = values instanceof Int32Array || values instanceof Float32Array ? values : Float32Array.from(values);
  return make("constant", [], { shape, data });
}

export function scalar(value: number, dtype: DType = "float32"): Tensor {
  return constant(dtype === "int32" ? Int32Array.of(value) : Float32Array.of(value), []);
}
