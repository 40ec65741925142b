/** Pooling and resizing of N×C×H×W maps, by PyTorch's conventions. */
import { ensure, mapShape, nodeMaker, type Rules, type Shape, type Signature, type Tensor } from "../tensor.js";
import { windowCount } from "./convolution.js";

export interface PoolWindow {
  kernel: number;
  stride: number;
}

/** "bilinear" has half-pixel centres; "nearest" takes cell floor(i × from / to). */
export type ResizeMode = "nearest" | "bilinear";

export interface ResamplingSignatures {
  max_pool: Signature<1, PoolWindow>;
  /** Map, the result's gradient. The first of a window's tied maxima takes all of it. */
  max_pool_grad: Signature<2, PoolWindow>;
  resize: Signature<1, { height: number; width: number; mode: ResizeMode }>;
  resize_grad: Signature<1, { shape: Shape; mode: ResizeMode }>;
}

export const resamplingRules: Rules<keyof ResamplingSignatures> = {
  max_pool: {
    type([x], { kernel, stride }) {
      const [batch, channels, ...sides] = mapShape(x);
      const pooled = sides.map((side) => windowCount(side, kernel, stride));
      ensure(
        pooled.every((side) => side > 0),
        `too small for a window of ${kernel}`,
        x,
      );
      return { dtype: x.dtype, shape: [batch, channels, ...pooled] };
    },
    gradient: (dy, { inputs: [x], attrs }) => [make("max_pool_grad", [x, dy], attrs)],
  },
  max_pool_grad: { type: ([x]) => x, gradient: "backward" },
  resize: {
    type([x], { height, width }) {
      const [batch, channels] = mapShape(x);
      return { dtype: x.dtype, shape: [batch, channels, height, width] };
    },
    gradient: (dy, { inputs: [x], attrs: { mode } }) => [make("resize_grad", [dy], { shape: x.shape, mode })],
  },
  resize_grad: { type: (_, { shape }) => ({ dtype: "float32", shape }), gradient: "backward" },
};

const make = nodeMaker(resamplingRules);

/** Pads by floor((kernel - 1) / 2) on every side, with values that never win. */
export function maxPool(x: Tensor, window: PoolWindow): Tensor {
  return make("max_pool", [x], window);
}

export function resize(x: Tensor, height: number, width: number, mode: ResizeMode): Tensor {
  const [, , oldHeight, oldWidth] = mapShape(x);
  return height === oldHeight && width === oldWidth ? x : make("resize", [x], { height, width, mode });
}
