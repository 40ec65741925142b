/**
 * Which anchors a matcher gives to the boxes of one window: src/graph/boxes/match.ts on the host, looking only at the
 * cells near each box. Boxes are corners in the window's pixels. Ignored boxes claim nothing, so none are passed.
 */
import { clamp, sumOf } from "../../base/lists.js";
import type { AnchorLevel } from "../../graph/boxes/geometry.js";
import { TIE, type IouThresholds } from "../../graph/boxes/match.js";
import type { InsideRule } from "../../graph/boxes/match-inside.js";
import type { Matcher } from "../../language/elaborate/detector.js";
import { centreOf, iouOf, type Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";

export interface Claim {
  /** The anchor's row, in the order of `anchorGrid`. */
  readonly anchor: number;
  readonly level: number;
  /** An anchor goes to the highest bid, and to the first box on a tie. */
  readonly bid: number;
  /** Whether it reaches the matcher's IoU threshold, or lies inside the box. */
  readonly enough: boolean;
}

const anchorCount = ({ grid, shapes }: AnchorLevel) => grid.width * grid.height * shapes.length;

const cellAt = (position: number, stride: number, cells: number) => clamp(Math.floor(position / stride), 0, cells - 1);

function iouAt(box: Box, { width, height }: Size, stride: number, column: number, row: number): number {
  const x = (column + 0.5) * stride;
  const y = (row + 0.5) * stride;
  return iouOf(box, [x - width / 2, y - height / 2, x + width / 2, y + height / 2]);
}

/** For each shape, IoU peaks at the cell that holds the box's centre, and never rises away from it. */
export function bestIou(levels: readonly AnchorLevel[], box: Box): number {
  const [x, y] = centreOf(box);
  let best = 0;
  for (const { grid, stride, shapes } of levels) {
    const column = cellAt(x, stride, grid.width);
    const row = cellAt(y, stride, grid.height);
    for (const shape of shapes) best = Math.max(best, iouAt(box, shape, stride, column, row));
  }
  return best;
}

function claimsByIou(levels: readonly AnchorLevel[], box: Box, { positive, keepBest }: IouThresholds): Claim[] {
  const bestFrom = keepBest ? Math.max(Number.MIN_VALUE, bestIou(levels, box) - TIE) : Infinity;
  const least = Math.min(positive, bestFrom);
  const [x, y] = centreOf(box);
  const claims: Claim[] = [];
  let first = 0;
  levels.forEach(({ grid, stride, shapes }, level) => {
    const peakColumn = cellAt(x, stride, grid.width);
    const peakRow = cellAt(y, stride, grid.height);
    shapes.forEach((shape, index) => {
      if (iouAt(box, shape, stride, peakColumn, peakRow) < least) return;
      let left = peakColumn;
      let top = peakRow;
      while (left > 0 && iouAt(box, shape, stride, left - 1, peakRow) >= least) left--;
      while (top > 0 && iouAt(box, shape, stride, peakColumn, top - 1) >= least) top--;
      for (let row = top; row < grid.height && iouAt(box, shape, stride, peakColumn, row) >= least; row++) {
        for (let column = left; column < grid.width; column++) {
          const iou = iouAt(box, shape, stride, column, row);
          if (iou < least && column > peakColumn) break;
          if (iou < least) continue;
          const anchor = first + (row * grid.width + column) * shapes.length + index;
          claims.push({ anchor, level, bid: iou >= bestFrom ? iou + 1 : iou, enough: iou >= positive });
        }
      }
    });
    first += anchorCount(levels[level]!);
  });
  return claims;
}

function claimsWithin(levels: readonly AnchorLevel[], box: Box, radius: number): Claim[] {
  const [x, y] = centreOf(box);
  const claims: Claim[] = [];
  let first = 0;
  levels.forEach(({ grid, stride, shapes }, level) => {
    const right = cellAt(x + radius, stride, grid.width);
    const bottom = cellAt(y + radius, stride, grid.height);
    for (let row = cellAt(y - radius, stride, grid.height); row <= bottom; row++) {
      for (let column = cellAt(x - radius, stride, grid.width); column <= right; column++) {
        const squared = ((column + 0.5) * stride - x) ** 2 + ((row + 0.5) * stride - y) ** 2;
        if (squared > radius ** 2) continue;
        const cell = first + (row * grid.width + column) * shapes.length;
        for (let index = 0; index < shapes.length; index++)
          claims.push({ anchor: cell + index, level, bid: -squared, enough: false });
      }
    }
    first += anchorCount(levels[level]!);
  });
  return claims;
}

function claimsByDistance(levels: readonly AnchorLevel[], box: Box, count: number): Claim[] {
  const anchors = sumOf(levels, anchorCount);
  const perPixel = sumOf(levels, ({ shapes, stride }) => shapes.length / stride ** 2);
  const taken = Math.min(count, anchors);
  // A disc that holds half as many again as are wanted, on average, seldom has to grow.
  for (let radius = Math.sqrt((1.5 * taken) / (Math.PI * perPixel)); ; radius *= 1.5) {
    const near = claimsWithin(levels, box, radius);
    if (near.length < taken) continue;
    const bound = near.sort((a, b) => b.bid - a.bid)[taken - 1]!.bid;
    return near.filter(({ bid }) => bid >= bound);
  }
}

function claimsInside(levels: readonly AnchorLevel[], box: Box, { radius, limits }: InsideRule): Claim[] {
  const [x, y] = centreOf(box);
  const [width, height] = [box[2] - box[0], box[3] - box[1]];
  const claims: Claim[] = [];
  let first = 0;
  levels.forEach(({ grid, stride, shapes }, level) => {
    const near = (middle: number, side: number, cells: number) => {
      const bound = Math.min(side / 2, radius * stride);
      const [low, high] = [cellAt(middle - bound, stride, cells), cellAt(middle + bound, stride, cells)];
      return Array.from({ length: high - low + 1 }, (_, index) => low + index).flatMap((cell) => {
        const offset = Math.abs((cell + 0.5) * stride - middle);
        return offset < bound ? { cell, reach: offset + side / 2 } : [];
      });
    };
    const columns = near(x, width, grid.width);
    for (const row of near(y, height, grid.height)) {
      for (const column of columns) {
        const reach = Math.max(row.reach, column.reach);
        if (reach <= (limits[level - 1] ?? 0) || reach > (limits[level] ?? Infinity)) continue;
        const cell = first + (row.cell * grid.width + column.cell) * shapes.length;
        shapes.forEach((_, index) => claims.push({ anchor: cell + index, level, bid: -width * height, enough: true }));
      }
    }
    first += anchorCount(levels[level]!);
  });
  return claims;
}

function claimsOf({ rule, levels }: Matcher, box: Box): Claim[] {
  if (rule.kind === "iou") return claimsByIou(levels, box, rule);
  return rule.kind === "inside" ? claimsInside(levels, box, rule) : claimsByDistance(levels, box, rule.count);
}

/** For each box, the anchors that learn it. */
export function positivesOf(matcher: Matcher, boxes: readonly Box[]): Claim[][] {
  const claims = boxes.map((box) => claimsOf(matcher, box));
  if (boxes.length === 1) return claims;
  const winners = new Map<number, Claim>();
  for (const own of claims) {
    for (const claim of own) {
      if (claim.bid > (winners.get(claim.anchor)?.bid ?? -Infinity)) winners.set(claim.anchor, claim);
    }
  }
  return claims.map((own) => own.filter((claim) => winners.get(claim.anchor) === claim));
}
