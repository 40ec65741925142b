/** Choosing rows. N is the batch, R the rows to choose from, K the rows chosen, C the columns. */
import { dim, ensure, nodeMaker, sameShape, type Rules, type Signature, type Tensor } from "../tensor.js";

export interface SelectionSignatures {
  gather: Signature<2>;
  scatter_add: Signature<2, { rows: number }>;
  top_k: Signature<1, { count: number }>;
  nms: Signature<2, { iou: number; limit: number; inner?: true }>;
  choice: Signature<1, { name: string }>;
}

function areIndices(indices: Tensor): boolean {
  return indices.dtype === "int32" && indices.shape.length === 2;
}

export const selectionRules: Rules<keyof SelectionSignatures> = {
  gather: {
    type([x, indices]) {
      const fits = areIndices(indices) && x.shape.length === 3 && [1, dim(indices, 0)].includes(dim(x, 0));
      ensure(fits, "cannot gather", x, indices);
      return { dtype: x.dtype, shape: [...indices.shape, dim(x, 2)] };
    },
    gradient: (dy, { inputs: [x, indices] }) => [scatterAdd(dy, indices, dim(x, 1)), undefined],
  },
  scatter_add: {
    type([values, indices], { rows }) {
      ensure(
        areIndices(indices) && sameShape(values.shape.slice(0, -1), indices.shape),
        "cannot scatter",
        values,
        indices,
      );
      return { dtype: values.dtype, shape: values.shape.with(1, rows) };
    },
    gradient: (dy, { inputs: [, indices] }) => [gather(dy, indices), undefined],
  },
  top_k: {
    type([x], { count }) {
      ensure(x.shape.length === 2 && count > 0 && count <= dim(x, 1), `cannot take the top ${count}`, x);
      return { dtype: "int32", shape: [dim(x, 0), count] };
    },
    gradient: "blocked",
  },
  nms: {
    type([boxes, scores]) {
      ensure(
        scores.shape.length === 2 && sameShape(boxes.shape, [...scores.shape, 4]),
        "cannot suppress",
        boxes,
        scores,
      );
      return { dtype: "bool", shape: scores.shape };
    },
    gradient: "blocked",
  },
  choice: { type: ([x]) => x, gradient: "blocked" },
};

const make = nodeMaker(selectionRules);

/** N×R×C (or 1×R×C, shared by the batch) and N×K indices give N×K×C. */
export function gather(x: Tensor, indices: Tensor): Tensor {
  return make("gather", [x, indices], {});
}

/** Adds N×K×C values into N×`rows`×C zeros. Indices may repeat. */
export function scatterAdd(values: Tensor, indices: Tensor, rows: number): Tensor {
  return make("scatter_add", [values, indices], { rows });
}

/** N×K indices of the largest of N×R values, largest first; a tie goes to the lower index. */
export function topK(x: Tensor, count: number): Tensor {
  return make("top_k", [x], { count });
}

/**
 * Marks, N×R, the best `limit` boxes that no better survivor overlaps by more than `iou`. An `inner`
 * one is part of the network, so its `iou` cannot be changed in an exported file.
 */
export function nms(boxes: Tensor, scores: Tensor, iou: number, limit: number, inner?: true): Tensor {
  return make("nms", [boxes, scores], { iou, limit, inner });
}

/** The same values, marked as the outcome of a ranking that two correct engines may settle differently. */
export function choice(x: Tensor, name: string): Tensor {
  return make("choice", [x], { name });
}
