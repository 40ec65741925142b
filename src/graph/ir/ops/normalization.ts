/**
 * Batch normalisation of N×C×H×W maps. `batch_norm`, `batch_statistic` and `batch_norm_grad` with
 * the same operands are views of one forward and one backward kernel, which back ends emit once.
 */
import {
  dim,
  ensure,
  mapShape,
  nodeMaker,
  sameShape,
  type Node,
  type Rules,
  type Signature,
  type Tensor,
  type TensorType,
} from "../tensor.js";
import { sumPerChannel } from "./convolution.js";
import { add, div, mul, sqrt, sub } from "./elementwise.js";
import { reshape } from "./layout.js";
import type { Variable } from "./sources.js";

/** Where a training step keeps the averages that deployment normalises with. */
export interface RunningStatistics {
  mean: Variable;
  variance: Variable;
  /** The newest batch's share of the average. */
  momentum: number;
}

export interface NormalizationSignatures {
  /** Map, scale, shift. */
  batch_norm: Signature<3, { epsilon: number; running?: RunningStatistics }>;
  /** Map, scale, shift. The variance is unbiased, as PyTorch's running one is. */
  batch_statistic: Signature<3, { epsilon: number; of: "mean" | "variance" }>;
  /** Map, scale, shift, the result's gradient. */
  batch_norm_grad: Signature<4, { epsilon: number; of: "map" | "scale" | "shift" }>;
  /** Map, scale, shift, mean, variance. */
  frozen_norm: Signature<5, { epsilon: number }>;
}

function normalizedType([x, ...perChannel]: readonly [Tensor, ...Tensor[]]): TensorType {
  const [, channels] = mapShape(x);
  ensure(
    perChannel.every(({ shape }) => sameShape(shape, [channels])),
    "expected one value a channel",
    x,
    ...perChannel,
  );
  return x;
}

export const normalizationRules: Rules<keyof NormalizationSignatures> = {
  batch_norm: {
    type: normalizedType,
    gradient: (dy, { inputs, attrs: { epsilon } }) =>
      (["map", "scale", "shift"] as const).map((of) => make("batch_norm_grad", [...inputs, dy], { epsilon, of })),
  },
  batch_statistic: { type: ([, scale]) => scale, gradient: "blocked" },
  batch_norm_grad: { type: ([x, scale], { of }) => (of === "map" ? x : scale), gradient: "backward" },
  frozen_norm: {
    type: normalizedType,
    gradient(dy, { inputs: [x, scale, , mean, variance], attrs: { epsilon } }) {
      const overMap = (values: Tensor) => reshape(values, [1, dim(x, 1), 1, 1]);
      const deviation = sqrt(add(variance, epsilon));
      const scaleGradient = div(sumPerChannel(mul(dy, sub(x, overMap(mean)))), deviation);
      return [mul(dy, overMap(div(scale, deviation))), scaleGradient, sumPerChannel(dy), undefined, undefined];
    },
  },
};

const make = nodeMaker(normalizationRules);

/** Normalises by the batch's own statistics. A training step updates `running` from them. */
export function batchNorm(
  x: Tensor,
  scale: Tensor,
  shift: Tensor,
  epsilon: number,
  running?: RunningStatistics,
): Tensor {
  return make("batch_norm", [x, scale, shift], { epsilon, running });
}

export function batchStatistic(norm: Node<"batch_norm">, of: "mean" | "variance"): Tensor {
  return make("batch_statistic", norm.inputs, { epsilon: norm.attrs.epsilon, of });
}

/** Normalises by stored statistics, which take no gradient. */
export function frozenNorm(
  x: Tensor,
  scale: Tensor,
  shift: Tensor,
  mean: Tensor,
  variance: Tensor,
  epsilon: number,
): Tensor {
  return make("frozen_norm", [x, scale, shift, mean, variance], { epsilon });
}
