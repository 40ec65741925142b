/**
 * Convolution with an odd, square kernel and (kernel - 1) / 2 zeros on every side. It is linear
 * in the map and in the filter, so each gradient is a transposed form with the same geometry.
 */
import {
  dim,
  ensure,
  mapShape,
  nodeMaker,
  sameShape,
  type Node,
  type Rules,
  type Shape,
  type Signature,
  type Tensor,
} from "../tensor.js";
import { reshape } from "./layout.js";
import { reduceSum } from "./reductions.js";

export interface ConvGeometry {
  stride: number;
  groups: number;
}

export interface ConvolutionSignatures {
  /** Map, filter. */
  conv: Signature<2, ConvGeometry>;
  /** The result's gradient, filter. */
  conv_input_grad: Signature<2, ConvGeometry & { shape: Shape }>;
  /** Map, the result's gradient. */
  conv_filter_grad: Signature<2, ConvGeometry & { shape: Shape }>;
  bias_add: Signature<2>;
}

export type ConvOp = "conv" | "conv_input_grad" | "conv_filter_grad";
export type ConvNode = { [K in ConvOp]: Node<K> }[ConvOp];

export function isConvolution(node: Tensor): node is ConvNode {
  return node.op === "conv" || node.op === "conv_input_grad" || node.op === "conv_filter_grad";
}

/** The filter, or its gradient, which has the same shape. */
export function filterOf(node: ConvNode): Tensor {
  return node.op === "conv_filter_grad" ? node : node.inputs[1];
}

/** Whether each channel has a filter of its own. */
export function isDepthwise(node: ConvNode): boolean {
  const [outputs, inputsPerGroup] = mapShape(filterOf(node));
  return node.attrs.groups > 1 && inputsPerGroup === 1 && outputs === node.attrs.groups;
}

export function paddingOf(kernel: number): number {
  return Math.floor((kernel - 1) / 2);
}

/** How many places a padded window takes along `size` cells. */
export function windowCount(size: number, kernel: number, stride: number): number {
  return Math.floor((size + 2 * paddingOf(kernel) - kernel) / stride) + 1;
}

/** Sums an N×C×H×W map to C values. */
export function sumPerChannel(map: Tensor): Tensor {
  return reshape(reduceSum(map, [0, 2, 3]), [dim(map, 1)]);
}

export const convolutionRules: Rules<keyof ConvolutionSignatures> = {
  conv: {
    type([x, filter], { stride, groups }) {
      const [batch, channels, height, width] = mapShape(x);
      const [outputs, perGroup, kernel, kernelWidth] = mapShape(filter);
      ensure(kernel === kernelWidth && kernel % 2 === 1, "the kernel must be odd and square", filter);
      ensure(
        perGroup * groups === channels && outputs % groups === 0,
        `channels do not fit ${groups} groups`,
        x,
        filter,
      );
      const sides = [height, width].map((side) => windowCount(side, kernel, stride));
      return { dtype: x.dtype, shape: [batch, outputs, ...sides] };
    },
    gradient: (dy, { inputs: [x, filter], attrs }) => [
      make("conv_input_grad", [dy, filter], { ...attrs, shape: x.shape }),
      make("conv_filter_grad", [x, dy], { ...attrs, shape: filter.shape }),
    ],
  },
  conv_input_grad: { type: (_, { shape }) => ({ dtype: "float32", shape }), gradient: "backward" },
  conv_filter_grad: { type: (_, { shape }) => ({ dtype: "float32", shape }), gradient: "backward" },
  bias_add: {
    type([x, bias]) {
      ensure(sameShape(bias.shape, [mapShape(x)[1]]), "a bias has one value a channel", x, bias);
      return x;
    },
    gradient: (dy) => [dy, sumPerChannel(dy)],
  },
};

const make = nodeMaker(convolutionRules);

export function conv(x: Tensor, filter: Tensor, { stride = 1, groups = 1 }: Partial<ConvGeometry> = {}): Tensor {
  return make("conv", [x, filter], { stride, groups });
}

export function biasAdd(map: Tensor, bias: Tensor): Tensor {
  return make("bias_add", [map, bias], {});
}

/** The convolution that gives `map`, and the bias added to it, if any. */
export function biasedConv(map: Tensor): { conv: Node<"conv">; bias?: Tensor } | undefined {
  const [filtered, bias] = map.op === "bias_add" ? map.inputs : [map];
  return filtered.op === "conv" ? { conv: filtered, bias } : undefined;
}
