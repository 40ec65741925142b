/** Operators that move values without changing them. */
import { sumOf } from "../../../base/lists.js";
import {
  ANY_BATCH,
  dim,
  elementCount,
  ensure,
  nodeMaker,
  sameShape,
  type Rules,
  type Shape,
  type Signature,
  type Tensor,
} from "../tensor.js";

export interface LayoutSignatures {
  reshape: Signature<1, { shape: Shape }>;
  transpose: Signature<1, { order: readonly number[] }>;
  broadcast: Signature<1, { shape: Shape }>;
  concat: Signature<"many", { axis: number }>;
  slice: Signature<1, { axis: number; start: number; length: number }>;
  pad: Signature<1, { axis: number; before: number; after: number }>;
}

export function invertOrder(order: readonly number[]): number[] {
  return order.map((_, axis) => order.indexOf(axis));
}

export const layoutRules: Rules<keyof LayoutSignatures> = {
  reshape: {
    type([x], { shape }) {
      // ANY_BATCH is -1, so equal products also mean that both sides or neither hold it.
      const fits = elementCount(shape) === elementCount(x.shape);
      ensure(fits && shape.lastIndexOf(ANY_BATCH) <= 0, `cannot reshape to [${shape.join(",")}]`, x);
      return { dtype: x.dtype, shape };
    },
    gradient: (dy, { inputs: [x] }) => [reshape(dy, x.shape)],
  },
  transpose: {
    type([x], { order }) {
      const isPermutation = order.length === x.shape.length && !invertOrder(order).includes(-1);
      ensure(isPermutation, `[${order.join(",")}] does not reorder the axes`, x);
      return { dtype: x.dtype, shape: order.map((axis) => dim(x, axis)) };
    },
    gradient: (dy, { attrs }) => [transpose(dy, invertOrder(attrs.order))],
  },
  broadcast: {
    type([x], { shape }) {
      const fits = x.shape.length === shape.length && x.shape.every((size, axis) => size === 1 || size === shape[axis]);
      ensure(fits, `cannot broadcast to [${shape.join(",")}]`, x);
      return { dtype: x.dtype, shape };
    },
    gradient: (dy) => [dy],
  },
  concat: {
    type(parts, { axis }) {
      const [{ dtype, shape }] = parts;
      const fits = (part: Tensor) => part.dtype === dtype && sameShape(part.shape.with(axis, 0), shape.with(axis, 0));
      ensure(parts.every(fits), `parts differ beyond axis ${axis}`, ...parts);
      const length = sumOf(parts, (part) => dim(part, axis));
      return { dtype, shape: shape.with(axis, length) };
    },
    gradient(dy, { inputs, attrs: { axis } }) {
      let end = 0;
      return inputs.map((part) => {
        end += dim(part, axis);
        return slice(dy, axis, end - dim(part, axis), dim(part, axis));
      });
    },
  },
  slice: {
    type([x], { axis, start, length }) {
      ensure(
        start >= 0 && length > 0 && start + length <= dim(x, axis),
        `no slice ${start}+${length} on axis ${axis}`,
        x,
      );
      return { dtype: x.dtype, shape: x.shape.with(axis, length) };
    },
    gradient: (dy, { inputs: [x], attrs: { axis, start, length } }) => [
      pad(dy, axis, start, dim(x, axis) - start - length),
    ],
  },
  pad: {
    type: ([x], { axis, before, after }) => ({
      dtype: x.dtype,
      shape: x.shape.with(axis, before + dim(x, axis) + after),
    }),
    gradient: (dy, { inputs: [x], attrs: { axis, before } }) => [slice(dy, axis, before, dim(x, axis))],
  },
};

const make = nodeMaker(layoutRules);

export function reshape(x: Tensor, shape: Shape): Tensor {
  const source = x.op === "reshape" ? x.inputs[0] : x;
  return sameShape(source.shape, shape) ? source : make("reshape", [source], { shape });
}

export function transpose(x: Tensor, order: readonly number[]): Tensor {
  if (x.op === "transpose") {
    const joined = order.map((axis) => Number(x.attrs.order[axis]));
    return transpose(x.inputs[0], joined);
  }
  const isUnmoved = order.length === x.shape.length && order.every((axis, place) => axis === place);
  return isUnmoved ? x : make("transpose", [x], { order });
}

/** Swaps the last two axes. */
export function turned(x: Tensor): Tensor {
  const rank = x.shape.length;
  return transpose(x, [...Array(rank - 2).keys(), rank - 1, rank - 2]);
}

/** Repeats axes of size 1. The rank stays. */
export function broadcast(x: Tensor, shape: Shape): Tensor {
  return sameShape(x.shape, shape) ? x : make("broadcast", [x], { shape });
}

export function concat([first, ...rest]: readonly Tensor[], axis: number): Tensor {
  ensure(first !== undefined, "nothing to concatenate");
  return rest.length === 0 ? first : make("concat", [first, ...rest], { axis });
}

export function slice(x: Tensor, axis: number, start: number, length: number): Tensor {
  return start === 0 && length === dim(x, axis) ? x : make("slice", [x], { axis, start, length });
}

/** Adds zeros at both ends of one axis. */
export function pad(x: Tensor, axis: number, before: number, after: number): Tensor {
  return make("pad", [x], { axis, before, after });
}
