/** What lies between two stages. N is the batch, A the anchors, R the proposals, T the truth's capacity. */
import * as ir from "../ir/index.js";
import type { Tensor } from "../ir/index.js";
import { area, extents, sidesOf } from "./geometry.js";
import { TruthState, type Truth } from "./match.js";

/** Pixels. A thinner box, as one outside the frame becomes when clipped, is never proposed. */
const THINNEST = 1e-3;
const REJECTED = -1e30;
/** A box is pooled from the coarsest map on which it spans this many cells: 224 pixels at stride 16, as in FPN. */
const CELLS_A_BOX = 14;

export interface ProposalRule {
  /** How many of each level's best boxes enter NMS. */
  readonly perLevel: number;
  readonly nmsIou: number;
  readonly keep: number;
}

export interface Proposals {
  /** N×R×4. Padding rows hold a 1×1 box, so that encoding against them stays finite. */
  readonly boxes: Tensor;
  /** N×R×1 bool. */
  readonly valid: Tensor;
}

/**
 * The best of N×A×4 clipped boxes by their N×A×1 scores, best first. `levels` says how many boxes each
 * level has; levels do not suppress each other. `name` must differ between the calls of one graph.
 */
export function propose(
  boxes: Tensor,
  scores: Tensor,
  levels: readonly number[],
  { perLevel, nmsIou, keep }: ProposalRule,
  name: string,
): Proposals {
  const flat = (column: Tensor) => ir.reshape(column, column.shape.slice(0, 2));
  let end = 0;
  const survivors = levels.map((count) => {
    const start = (end += count) - count;
    const ownScores = ir.slice(scores, 1, start, count);
    const best = ir.topK(flat(ownScores), Math.min(perLevel, count));
    const candidates = ir.gather(ir.slice(boxes, 1, start, count), best);
    const isThin = ir.greater(ir.reduceMax(ir.neg(extents(candidates)), [2]), -THINNEST);
    const ranks = flat(ir.where(isThin, REJECTED, ir.gather(ownScores, best)));
    const kept = ir.where(ir.nms(candidates, ranks, nmsIou, keep, true), ranks, REJECTED);
    return ir.concat([candidates, ir.reshape(kept, [...kept.shape, 1])], 2);
  });

  // Rows of four corners and a score.
  const pool = ir.concat(survivors, 1);
  const best = ir.topK(flat(ir.slice(pool, 2, 4, 1)), Math.min(keep, ir.dim(pool, 1)));
  const chosen = ir.choice(ir.gather(pool, best), name);
  const valid = ir.greater(ir.slice(chosen, 2, 4, 1), REJECTED);
  return { boxes: ir.where(valid, ir.slice(chosen, 2, 0, 4), ir.constant([0, 0, 1, 1])), valid };
}

/** N×(R+T): the real labelled boxes, after the proposals. */
export function joinTruth({ boxes, valid }: Proposals, truth: Truth): Proposals {
  const marks = [valid, ir.equal(truth.state, TruthState.real)].map((mask) => ir.cast(mask, "float32"));
  return { boxes: ir.concat([boxes, truth.boxes], 1), valid: ir.greater(ir.concat(marks, 1), 0) };
}

/** N×R×1: which map each box is pooled from, given their strides, finest first. */
export function pyramidLevel(boxes: Tensor, strides: readonly number[]): Tensor {
  const leastAreas = ir.constant(strides.map((stride) => (CELLS_A_BOX * stride) ** 2));
  const reached = ir.reduceSum(ir.cast(ir.atLeast(area(sidesOf(boxes)), leastAreas), "float32"), [2]);
  return ir.relu(ir.sub(reached, 1));
}
