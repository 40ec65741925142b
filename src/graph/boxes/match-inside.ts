/**
 * FCOS's targets (Tian et al., 2019, with centre sampling): a cell learns a box that holds its centre. N is the
 * batch, R the anchors, T the truth's capacity. Pairs are N×T×R. Nothing here passes a gradient.
 */
import * as ir from "../ir/index.js";
import type { Tensor } from "../ir/index.js";
import { anchorCount, area, centers, sidesOf, type AnchorLevel } from "./geometry.js";
import { assign, pairUp, TruthState, type Matches, type Truth } from "./match.js";

export interface InsideRule {
  /** In strides: how far from a box's centre its cells may lie, along each axis. */
  readonly radius: number;
  /** In pixels, one between each two levels: a level takes reaches above the limit before it, up to its own. */
  readonly limits: readonly number[];
}

/** Beyond any distance in pixels, and finite in float32. */
const VAST = 1e30;

/** 1×1×R: a number for each anchor, by its level. */
function byLevel(levels: readonly AnchorLevel[], valueOf: (level: AnchorLevel, index: number) => number): Tensor {
  const values = new Float32Array(anchorCount(levels));
  levels.forEach((level, index) => values.fill(valueOf(level, index), anchorCount(levels.slice(0, index))));
  return ir.constant(values, [1, 1, values.length]);
}

function claimsOf(anchors: Tensor, levels: readonly AnchorLevel[], truth: Truth, { radius, limits }: InsideRule) {
  const { left, top, right, bottom } = sidesOf(truth.boxes);
  const along = (axis: number, low: Tensor, high: Tensor) => {
    const point = ir.reshape(ir.slice(centers(anchors), 2, axis, 1), [1, 1, ir.dim(anchors, 1)]);
    const [middle, half] = [ir.mul(ir.add(low, high), 0.5), ir.mul(ir.sub(high, low), 0.5)];
    const offset = ir.abs(ir.sub(point, middle));
    const bound = byLevel(levels, ({ stride }) => radius * stride);
    return { inside: ir.less(offset, ir.minimum(half, bound)), reach: ir.add(offset, half) };
  };
  const [across, down] = [along(0, left, right), along(1, top, bottom)];
  const reach = ir.maximum(across.reach, down.reach);
  const above = byLevel(levels, (_, index) => limits[index - 1] ?? 0);
  const upTo = byLevel(levels, (_, index) => limits[index] ?? VAST);
  const conditions = [across.inside, down.inside, ir.greater(reach, above), ir.atMost(reach, upTo)];
  return conditions.reduce((all, condition) => ir.and(all, condition), ir.equal(truth.state, TruthState.real));
}

/** `anchors` is the 1×R×4 grid of `levels`. An anchor that several boxes claim learns the smallest. */
export function matchInside(anchors: Tensor, levels: readonly AnchorLevel[], truth: Truth, rule: InsideRule): Matches {
  const pairs = pairUp(anchors, truth);
  return assign(pairs, claimsOf(anchors, levels, truth, rule), ir.neg(area(pairs.truthSides)));
}
