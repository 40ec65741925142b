/**
 * Convolution with a square kernel and `convPadding` zeros on every side. It is linear in the
 * map and in the filter, so each gradient is a transposed form with the same geometry.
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
  /** The distance between taps. Above 1, the stride is 1. */
  dilation: number;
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

/** Whether it has no stride, groups or dilation. */
export const isPlain = ({ attrs }: ConvNode): boolean => attrs.stride * attrs.groups * attrs.dilation === 1;

export function paddingOf(kernel: number): number {
  return Math.floor((kernel - 1) / 2);
}

/** How many cells a filter spans. */
export const spanOf = (kernel: number, dilation: number): number => dilation * (kernel - 1) + 1;

/** An odd filter is centred on a cell, and an even one on the cells that its stride covers. */
export function convPadding(kernel: number, { stride, dilation }: ConvGeometry): number {
  return kernel % 2 === 1 ? dilation * paddingOf(kernel) : (kernel - stride) / 2;
}

/** How many of a padded side's cells lie beyond a filter's last window. */
export const cellsLeftOver = (size: number, kernel: number, stride: number): number => (size - (kernel % 2)) % stride;

/** How many places a padded window takes along `size` cells. */
export function windowCount(size: number, span: number, stride: number, padding = paddingOf(span)): number {
  return Math.floor((size + 2 * padding - span) / stride) + 1;
}

/** Sums an N×C×H×W map to C values. */
export function sumPerChannel(map: Tensor): Tensor {
  return reshape(reduceSum(map, [0, 2, 3]), [dim(map, 1)]);
}

export const convolutionRules: Rules<keyof ConvolutionSignatures> = {
  conv: {
    type([x, filter], geometry) {
      const { stride, groups, dilation } = geometry;
      const [batch, channels, height, width] = mapShape(x);
      const [outputs, perGroup, kernel, kernelWidth] = mapShape(filter);
      const padding = convPadding(kernel, geometry);
      ensure(kernel === kernelWidth, "the kernel must be square", filter);
      ensure(Number.isInteger(padding) && padding >= 0, `no padding centres it at a stride of ${stride}`, filter);
      ensure(dilation === 1 || stride === 1, "a dilated filter cannot stride", filter);
      ensure(
        perGroup * groups === channels && outputs % groups === 0,
        `channels do not fit ${groups} groups`,
        x,
        filter,
      );
      const sides = [height, width].map((side) => windowCount(side, spanOf(kernel, dilation), stride, padding));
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

export function conv(x: Tensor, filter: Tensor, geometry: Partial<ConvGeometry> = {}): Tensor {
  const { stride = 1, groups = 1, dilation = 1 } = geometry;
  return make("conv", [x, filter], { stride, groups, dilation });
}

export function biasAdd(map: Tensor, bias: Tensor): Tensor {
  return make("bias_add", [map, bias], {});
}

/** The convolution that gives `map`, and the bias added to it, if any. */
export function biasedConv(map: Tensor): { conv: Node<"conv">; bias?: Tensor } | undefined {
  const [filtered, bias] = map.op === "bias_add" ? map.inputs : [map];
  return filtered.op === "conv" ? { conv: filtered, bias } : undefined;
}
