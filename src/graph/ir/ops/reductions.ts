/** Sums, maxima and matrix products. Reduced axes stay, with size 1. */
import {
  dim,
  elementCount,
  ensure,
  nodeMaker,
  type Rules,
  type Signature,
  type Tensor,
  type TensorType,
} from "../tensor.js";
import { cast, div, equal, exp, log, mul, stopGradient, sub } from "./elementwise.js";
import { broadcast, reshape, turned } from "./layout.js";

export interface ReductionSignatures {
  reduce_sum: Signature<1, { axes: readonly number[] }>;
  reduce_max: Signature<1, { axes: readonly number[] }>;
  matmul: Signature<2>;
}

function reducedType([x]: readonly [Tensor], { axes }: { axes: readonly number[] }): TensorType {
  const fits = x.dtype === "float32" && axes.length > 0 && axes.every((axis) => axis >= 0 && axis < x.shape.length);
  ensure(fits, `cannot reduce over [${axes.join(",")}]`, x);
  return { dtype: x.dtype, shape: x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size)) };
}

export const reductionRules: Rules<keyof ReductionSignatures> = {
  reduce_sum: { type: reducedType, gradient: (dy, { inputs: [x] }) => [broadcast(dy, x.shape)] },
  reduce_max: {
    type: reducedType,
    // Tied maxima share the gradient evenly, as in torch.amax.
    gradient(dy, largest) {
      const winners = cast(equal(largest.inputs[0], largest), "float32");
      return [mul(winners, div(dy, reduceSum(winners, largest.attrs.axes)))];
    },
  },
  matmul: {
    type([a, b]) {
      const areStacks = a.shape.length === 3 && b.shape.length === 3 && dim(a, 0) === dim(b, 0);
      const ranksFit = areStacks || (a.shape.length >= 2 && b.shape.length === 2);
      ensure(ranksFit && dim(a, -1) === dim(b, -2), "matrices do not fit", a, b);
      return { dtype: a.dtype, shape: a.shape.with(-1, dim(b, -1)) };
    },
    gradient(dy, { inputs: [a, b] }) {
      if (b.shape.length === 3) return [matmul(dy, turned(b)), matmul(turned(a), dy)];
      const flat = (x: Tensor) => reshape(x, [elementCount(x.shape.slice(0, -1)), dim(x, -1)]);
      // A linear layer turns its weight. Either way round, the gradient is computed in the weight's own layout.
      const ofB = b.op === "transpose" ? turned(matmul(turned(flat(dy)), flat(a))) : matmul(turned(flat(a)), flat(dy));
      return [matmul(dy, turned(b)), ofB];
    },
  },
};

const make = nodeMaker(reductionRules);

export function reduceSum(x: Tensor, axes: readonly number[]): Tensor {
  return axes.every((axis) => dim(x, axis) === 1) ? x : make("reduce_sum", [x], { axes });
}

export function reduceMax(x: Tensor, axes: readonly number[]): Tensor {
  return axes.every((axis) => dim(x, axis) === 1) ? x : make("reduce_max", [x], { axes });
}

/** One axis at a time: a single float32 sum over a whole flat map drifts, and differently in each runtime. */
export function reduceMean(x: Tensor, axes: readonly number[]): Tensor {
  return axes.reduceRight((mean, axis) => div(reduceSum(mean, [axis]), dim(x, axis)), x);
}

/** The sum of every element, as a scalar. */
export function total(x: Tensor): Tensor {
  return reshape(reduceSum(x, [...x.shape.keys()]), []);
}

export function logSoftmax(x: Tensor, axis: number): Tensor {
  const shifted = sub(x, stopGradient(reduceMax(x, [axis])));
  return sub(shifted, log(reduceSum(exp(shifted), [axis])));
}

/** `b` is a matrix, and multiplies the last axis of `a`; or both are stacks of as many matrices. */
export function matmul(a: Tensor, b: Tensor): Tensor {
  return make("matmul", [a, b], {});
}
