/**
 * Gives candidate boxes their training targets. N is the batch, R the candidates, T the truth's
 * capacity, K the rows sampled. Pairs are N×T×R. Nothing here passes a gradient.
 */
import * as ir from "../ir/index.js";
import type { Tensor } from "../ir/index.js";
import { anchorCount, area, overlap, sidesOf, type AnchorLevel, type Sides } from "./geometry.js";

/** Values of the input `truth_state`. */
export const TruthState = { padding: 0, real: 1, ignored: 2 } as const;

/** Inputs with this prefix take uniform random numbers from 0 to 1, fresh at each step. */
export const RANDOM_INPUT_PREFIX = "random_";

/** Anchors on levels that share a grid tie for a box's best IoU, up to rounding. */
export const TIE = 1e-6;
/** An ignored box excuses a candidate when they share this much of the smaller one. */
const EXCUSING_OVERLAP = 0.5;

/** Square pixels. A proposal may have collapsed. */
const LEAST_AREA = 1e-12;

export interface Truth {
  /** N×T×4. Padding rows hold a 1×1 box, so that encoding them stays finite. */
  readonly boxes: Tensor;
  /** N×T×1 class numbers, from 0. */
  readonly labels: Tensor;
  /** N×T×1 of `TruthState`. */
  readonly state: Tensor;
}

/** Candidates with their targets. Masks are N×R×1 bool. */
export interface Matches {
  readonly candidates: Tensor;
  /** N×R×4; meaningful where `positive`. */
  readonly truth: Tensor;
  /** N×R×1: 0 for background, or the class's number from 1. */
  readonly classes: Tensor;
  readonly positive: Tensor;
  /** Positive or negative. Other rows take no part in a loss. */
  readonly valid: Tensor;
}

export function truthInputs(batch: number, capacity: number): Truth {
  return {
    boxes: ir.input("truth_boxes", [batch, capacity, 4]),
    labels: ir.input("truth_labels", [batch, capacity, 1]),
    state: ir.input("truth_state", [batch, capacity, 1]),
  };
}

interface Pairs {
  readonly candidates: Tensor;
  readonly truth: Truth;
  /** N×1×R each. */
  readonly candidateSides: Sides;
  /** N×T×1 each. */
  readonly truthSides: Sides;
  /** Whether both are more than padding: N×T×R, or N×T×1 when no candidate is padding. */
  readonly real: Tensor;
  /** N×1×R. */
  readonly present?: Tensor;
}

/** `valid` is N×R×1, for a set that has padding. */
export function pairUp(boxes: Tensor, truth: Truth, valid?: Tensor): Pairs {
  const candidates = ir.stopGradient(boxes);
  const present = valid && ir.reshape(valid, [ir.dim(valid, 0), 1, ir.dim(valid, 1)]);
  const real = ir.equal(truth.state, TruthState.real);
  return {
    candidates,
    truth,
    candidateSides: sidesOf(candidates, [ir.dim(boxes, 0), 1, ir.dim(boxes, 1)]),
    truthSides: sidesOf(truth.boxes),
    real: present ? ir.and(real, present) : real,
    present,
  };
}

/** N×1×R: whether any box's pair holds. */
function anyBox(pairs: Tensor): Tensor {
  return ir.greater(ir.reduceMax(ir.cast(pairs, "float32"), [1]), 0);
}

/** Each candidate goes to the box that claims it with the highest `priority`, the first on a tie. */
export function assign(pairs: Pairs, claims: Tensor, priority: Tensor, mayBeNegative?: Tensor): Matches {
  const { candidates, truth, candidateSides, truthSides } = pairs;
  const [batch, capacity, rows] = [ir.dim(claims, 0), ir.dim(claims, 1), ir.dim(claims, 2)];
  const asRows = (perCandidate: Tensor) => ir.reshape(perCandidate, [batch, rows, 1]);

  const bids = ir.where(claims, priority, -1e30);
  const countdown = ir.constant(
    Array.from({ length: capacity }, (_, index) => -index),
    [1, capacity, 1],
  );
  const winner = ir.neg(ir.reduceMax(ir.where(ir.equal(bids, ir.reduceMax(bids, [1])), countdown, -capacity), [1]));
  const owner = ir.cast(ir.reshape(winner, [batch, rows]), "int32");

  const smaller = ir.minimum(area(candidateSides), area(truthSides));
  const covered = ir.atLeast(overlap(candidateSides, truthSides).shared, ir.mul(smaller, EXCUSING_OVERLAP));
  const blameable = ir.not(anyBox(ir.and(ir.equal(truth.state, TruthState.ignored), covered)));
  const negative = [mayBeNegative, pairs.present].reduce<Tensor>(
    (all, mask) => (mask ? ir.and(all, mask) : all),
    blameable,
  );
  const positive = asRows(anyBox(claims));
  return {
    candidates,
    truth: ir.gather(truth.boxes, owner),
    classes: ir.where(positive, ir.add(ir.gather(truth.labels, owner), 1), 0),
    positive,
    valid: ir.or(positive, asRows(negative)),
  };
}

export interface IouThresholds {
  readonly positive: number;
  readonly negative: number;
  /** Each box also takes the candidates that overlap it most, however little that is. */
  readonly keepBest: boolean;
  /** The one level of an anchor grid that those come from. Without it, they come from any. */
  readonly bestOn?: number;
}

/** 1×1×R: which of a grid's anchors lie on one level. */
function onLevel(levels: readonly AnchorLevel[], index: number): Tensor {
  const marks = new Float32Array(anchorCount(levels));
  marks.fill(1, anchorCount(levels.slice(0, index)), anchorCount(levels.slice(0, index + 1)));
  return ir.greater(ir.constant(marks, [1, 1, marks.length]), 0);
}

/** `levels` are those of the candidates, which `bestOn` needs. */
export function matchByIou(
  candidates: Tensor,
  truth: Truth,
  { positive, negative, keepBest, bestOn }: IouThresholds,
  valid?: Tensor,
  levels: readonly AnchorLevel[] = [],
): Matches {
  const pairs = pairUp(candidates, truth, valid);
  const iou = ir.where(pairs.real, overlap(pairs.candidateSides, pairs.truthSides).iou, -1);
  const enough = ir.atLeast(iou, positive);
  const mayBeNegative = ir.less(ir.reduceMax(iou, [1]), negative);
  if (!keepBest) return assign(pairs, enough, iou, mayBeNegative);

  const eligible = bestOn === undefined ? iou : ir.where(onLevel(levels, bestOn), iou, -1);
  const best = ir.and(ir.greater(eligible, 0), ir.atLeast(eligible, ir.sub(ir.reduceMax(eligible, [2]), TIE)));
  // A box's best candidate outbids a neighbour that overlaps it more but has better ones.
  return assign(pairs, ir.or(enough, best), ir.add(iou, ir.cast(best, "float32")), mayBeNegative);
}

/** Each box takes the `count` candidates of the highest `closeness`, and any that tie. */
function takeClosest(pairs: Pairs, closeness: Tensor, count: number): Matches {
  const nearness = pairs.present ? ir.where(pairs.present, closeness, -1e30) : closeness;

  const [batch, capacity, rows] = [ir.dim(nearness, 0), ir.dim(nearness, 1), ir.dim(nearness, 2)];
  const taken = Math.min(count, rows);
  const last = ir.slice(ir.topK(ir.reshape(nearness, [batch * capacity, rows]), taken), 1, taken - 1, 1);
  const bound = ir.reshape(ir.gather(ir.reshape(nearness, [batch * capacity, rows, 1]), last), [batch, capacity, 1]);
  return assign(pairs, ir.and(pairs.real, ir.atLeast(nearness, bound)), nearness);
}

/** Twice the way from each box's centre to each candidate's, across and down. */
function offsetsOf({ candidateSides: a, truthSides: b }: Pairs): [Tensor, Tensor] {
  return [
    ir.sub(ir.add(a.left, a.right), ir.add(b.left, b.right)),
    ir.sub(ir.add(a.top, a.bottom), ir.add(b.top, b.bottom)),
  ];
}

const square = (x: Tensor) => ir.mul(x, x);

/** By the distance between centres. */
export function matchNearest(candidates: Tensor, truth: Truth, count: number, valid?: Tensor): Matches {
  const pairs = pairUp(candidates, truth, valid);
  const [across, down] = offsetsOf(pairs);
  return takeClosest(pairs, ir.neg(ir.add(square(across), square(down))), count);
}

/**
 * Receptive-field matching (Xu et al., 2022): by the Kullback-Leibler divergence of the candidate's Gaussian from the
 * box's, each with half its sides as deviations.
 */
export function matchFields(candidates: Tensor, truth: Truth, count: number, valid?: Tensor): Matches {
  const pairs = pairUp(candidates, truth, valid);
  const { candidateSides: a, truthSides: b } = pairs;
  const [across, down] = offsetsOf(pairs);
  const along = (offset: Tensor, field: Tensor, side: Tensor) =>
    ir.div(ir.add(square(offset), square(field)), square(side));
  const spread = ir.add(
    along(across, ir.sub(a.right, a.left), ir.sub(b.right, b.left)),
    along(down, ir.sub(a.bottom, a.top), ir.sub(b.bottom, b.top)),
  );
  const logOf = (sides: Sides) => ir.mul(ir.log(ir.maximum(area(sides), LEAST_AREA)), 2);
  return takeClosest(pairs, ir.sub(ir.sub(logOf(a), logOf(b)), spread), count);
}

/**
 * Draws `count` rows an image: up to `maxPositive` positives, then negatives. `indices` (N×K) says
 * which. `purpose` names the random input, and must differ between the samplers of one graph.
 */
export function sample(
  matches: Matches,
  count: number,
  maxPositive: number,
  purpose: string,
): { indices: Tensor; matches: Matches } {
  const [batch, rows] = [ir.dim(matches.positive, 0), ir.dim(matches.positive, 1)];
  const flat = (values: Tensor) => ir.reshape(values, [batch, rows]);
  const keys = ir.input(RANDOM_INPUT_PREFIX + purpose, [batch, rows, 1]);

  const luckiest = ir.topK(flat(ir.where(matches.positive, keys, -1)), Math.min(maxPositive, rows));
  const drawn = ir.scatterAdd(ir.gather(ir.cast(matches.positive, "float32"), luckiest), luckiest, rows);
  const negative = ir.and(matches.valid, ir.not(matches.positive));
  const rank = ir.where(ir.greater(drawn, 0), 2, ir.where(negative, keys, -1));

  const indices = ir.topK(flat(rank), Math.min(count, rows));
  const ranks = ir.gather(rank, indices);
  const positive = ir.greater(ranks, 1);
  return {
    indices,
    matches: {
      candidates: ir.gather(matches.candidates, indices),
      truth: ir.gather(matches.truth, indices),
      classes: ir.where(positive, ir.gather(matches.classes, indices), 0),
      positive,
      valid: ir.atLeast(ranks, 0),
    },
  };
}
