/** From every anchor's box and scores to the K best. N is the batch, A the anchors, C the classes. */
import type { Size } from "../../vision/size.js";
import * as ir from "../ir/index.js";
import type { Tensor } from "../ir/index.js";

export interface SelectionRule {
  /** Decides `count` alone: weaker boxes are still given, so that one model also serves AP. */
  readonly threshold: number;
  /** One for each class, in place of `threshold`. */
  readonly thresholds?: readonly number[];
  /** Whether the spec leaves the thresholds to training. */
  readonly isAuto?: boolean;
  readonly nmsIou: number;
  /** How many of the best box and class pairs enter NMS. */
  readonly candidates: number;
  readonly keep: number;
}

/** A power of two, so that scores keep their order exactly when they are ranked behind those that pass. */
const BEHIND = 2 ** -24;

/** Those that pass their threshold, then the rest, each best first, padded with zeros. */
export type Selection = {
  /** N×K×4. */
  readonly boxes: Tensor;
  /** N×K. */
  readonly scores: Tensor;
  /** N×K, int32, from 0. */
  readonly labels: Tensor;
  /** N, int32: how many pass. */
  readonly count: Tensor;
};

function thresholdsOf(labels: Tensor, thresholds: readonly number[]): Tensor {
  const parts = thresholds.map((threshold, label) => ir.mul(ir.cast(ir.equal(labels, label), "float32"), threshold));
  return parts.reduce((all, part) => ir.add(all, part));
}

/** `boxes` is N×A×4, clipped to `frame`; `scores` is N×A×C. Classes do not suppress each other. */
export function selectBest(boxes: Tensor, scores: Tensor, frame: Size, rule: SelectionRule): Selection {
  const [batch, anchors, classes] = [ir.dim(scores, 0), ir.dim(scores, 1), ir.dim(scores, 2)];
  const column = (values: Tensor) => ir.reshape(values, [...values.shape, 1]);
  const take = (values: Tensor, indices: Tensor) => ir.reshape(ir.gather(column(values), indices), indices.shape);

  const pairScores = ir.reshape(scores, [batch, anchors * classes]);
  const pairs = ir.topK(pairScores, Math.min(rule.candidates, anchors * classes));
  const anchor = classes === 1 ? pairs : ir.div(pairs, classes);
  const labels = ir.cast(ir.sub(pairs, ir.mul(anchor, classes)), "float32");
  const candidates = ir.gather(boxes, anchor);
  const candidateScores = take(pairScores, pairs);

  // Moving each class to a region of its own lets one NMS serve them all.
  const apart =
    classes === 1 ? candidates : ir.add(candidates, ir.mul(column(labels), Math.max(frame.width, frame.height) + 1));
  const keep = Math.min(rule.keep, ir.dim(pairs, 1));
  const ranked = ir.where(ir.nms(apart, candidateScores, rule.nmsIou, keep), candidateScores, -1);

  const least = rule.thresholds && thresholdsOf(labels, rule.thresholds);
  const best = ir.topK(least ? ir.where(ir.atLeast(ranked, least), ranked, ir.mul(ranked, BEHIND)) : ranked, keep);
  const bestScores = take(ranked, best);
  // A score of 0 marks padding, so a box that really scores 0 counts as padding too.
  const survived = ir.greater(bestScores, 0);
  const passes = ir.atLeast(bestScores, least ? take(least, best) : rule.threshold);
  const passing = ir.reduceSum(ir.cast(ir.and(survived, passes), "float32"), [1]);
  return {
    boxes: ir.where(column(survived), ir.gather(candidates, best), 0),
    scores: ir.relu(bestScores),
    labels: ir.cast(ir.where(survived, take(labels, best), 0), "int32"),
    count: ir.cast(ir.reshape(passing, [batch]), "int32"),
  };
}
