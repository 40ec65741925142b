/**
 * Which anchors a matcher gives to the boxes of one window: src/graph/boxes/match.ts on the host, looking only at the
 * cells near each box. Boxes are corners in the window's pixels. Ignored boxes claim nothing, so none are passed.
 */
import { clamp, sumOf } from "../../base/lists.js";
import { anchorCount, type AnchorLevel } from "../../graph/boxes/geometry.js";
import { TIE, type IouThresholds } from "../../graph/boxes/match.js";
import type { InsideRule } from "../../graph/boxes/match-inside.js";
import type { Matcher } from "../../language/elaborate/detector.js";
import { centreOf, iouOf, sizeOf, type Box } from "../../vision/box.js";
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

/** Claims the anchor of one shape, by its index, in a cell of the level at hand. */
type Bid = (column: number, row: number, shape: number, bid: number, enough: boolean) => void;

function claimsOver(levels: readonly AnchorLevel[], visit: (level: AnchorLevel, bid: Bid, index: number) => void) {
  const claims: Claim[] = [];
  levels.forEach((own, level) => {
    const first = anchorCount(levels.slice(0, level));
    const bidFor: Bid = (column, row, shape, bid, enough) =>
      claims.push({ anchor: first + (row * own.grid.width + column) * own.shapes.length + shape, level, bid, enough });
    visit(own, bidFor, level);
  });
  return claims;
}

/** The unbroken run of an axis's cells that pass, about the one that holds `middle`. */
function cellsAbout(middle: number, stride: number, cells: number, passes: (cell: number) => boolean): number[] {
  const [peak, run] = [cellAt(middle, stride, cells), [] as number[]];
  for (let cell = peak; cell >= 0 && passes(cell); cell--) run.unshift(cell);
  for (let cell = peak + 1; cell < cells && passes(cell); cell++) run.push(cell);
  return run;
}

function claimsByIou(levels: readonly AnchorLevel[], box: Box, { positive, keepBest, bestOn }: IouThresholds): Claim[] {
  const isEligible = (level: number) => keepBest && level === (bestOn ?? level);
  const eligible = levels.filter((_, level) => isEligible(level));
  const best = Math.max(Number.MIN_VALUE, bestIou(eligible, box) - TIE);
  const [x, y] = centreOf(box);
  return claimsOver(levels, ({ grid, stride, shapes }, bid, level) =>
    shapes.forEach((shape, index) => {
      const bestFrom = isEligible(level) ? best : Infinity;
      const least = Math.min(positive, bestFrom);
      const reaches = (column: number, row: number) => iouAt(box, shape, stride, column, row) >= least;
      for (const row of cellsAbout(y, stride, grid.height, (row) => reaches(cellAt(x, stride, grid.width), row))) {
        for (const column of cellsAbout(x, stride, grid.width, (column) => reaches(column, row))) {
          const iou = iouAt(box, shape, stride, column, row);
          bid(column, row, index, iou >= bestFrom ? iou + 1 : iou, iou >= positive);
        }
      }
    }),
  );
}

/** What an anchor costs a box: its squared offset, with each axis in its own `unit`, plus that of its shape. */
interface Cost {
  readonly unit: Size;
  readonly ofShape: (shape: Size) => number;
}

const BY_CENTRE: Cost = { unit: { width: 1, height: 1 }, ofShape: () => 0 };

function byField({ width, height }: Size): Cost {
  const along = (ratio: number) => ratio ** 2 - 2 * Math.log(ratio);
  return {
    unit: { width: width / 2, height: height / 2 },
    ofShape: (shape) => along(shape.width / width) + along(shape.height / height),
  };
}

function claimsWithin(levels: readonly AnchorLevel[], box: Box, { unit, ofShape }: Cost, most: number): Claim[] {
  const [x, y] = centreOf(box);
  return claimsOver(levels, ({ grid, stride, shapes }, bid) =>
    shapes.forEach((shape, index) => {
      const squared = (cell: number, middle: number, side: number) => (((cell + 0.5) * stride - middle) / side) ** 2;
      const ofRow = (row: number) => ofShape(shape) + squared(row, y, unit.height);
      for (const row of cellsAbout(y, stride, grid.height, (row) => ofRow(row) <= most)) {
        const cost = (column: number) => ofRow(row) + squared(column, x, unit.width);
        for (const column of cellsAbout(x, stride, grid.width, (column) => cost(column) <= most))
          bid(column, row, index, -cost(column), false);
      }
    }),
  );
}

function claimsByCost(levels: readonly AnchorLevel[], box: Box, count: number, cost: Cost): Claim[] {
  const perUnit = sumOf(
    levels,
    ({ shapes, stride }) => (shapes.length * cost.unit.width * cost.unit.height) / stride ** 2,
  );
  const taken = Math.min(count, anchorCount(levels));
  const least = Math.min(...levels.flatMap(({ shapes }) => shapes.map(cost.ofShape)));
  // A disc that holds half as many again as are wanted, on average, seldom has to grow.
  for (let reach = (1.5 * taken) / (Math.PI * perUnit); ; reach *= 2) {
    const near = claimsWithin(levels, box, cost, least + reach);
    if (near.length < taken) continue;
    const bound = near.sort((a, b) => b.bid - a.bid)[taken - 1]!.bid;
    return near.filter(({ bid }) => bid >= bound);
  }
}

function claimsInside(levels: readonly AnchorLevel[], box: Box, { radius, limits }: InsideRule): Claim[] {
  const [x, y] = centreOf(box);
  const { width, height } = sizeOf(box);
  return claimsOver(levels, ({ grid, stride, shapes }, bid, level) => {
    const offset = (cell: number, middle: number) => Math.abs((cell + 0.5) * stride - middle);
    const inside = (middle: number, side: number, cells: number) =>
      cellsAbout(middle, stride, cells, (cell) => offset(cell, middle) < Math.min(side / 2, radius * stride));
    for (const row of inside(y, height, grid.height)) {
      for (const column of inside(x, width, grid.width)) {
        const reach = Math.max(offset(row, y) + height / 2, offset(column, x) + width / 2);
        if (reach <= (limits[level - 1] ?? 0) || reach > (limits[level] ?? Infinity)) continue;
        shapes.forEach((_, index) => bid(column, row, index, -width * height, true));
      }
    }
  });
}

function claimsOf({ rule, levels }: Matcher, box: Box): Claim[] {
  if (rule.kind === "iou") return claimsByIou(levels, box, rule);
  if (rule.kind === "inside") return claimsInside(levels, box, rule);
  return claimsByCost(levels, box, rule.count, rule.kind === "fields" ? byField(sizeOf(box)) : BY_CENTRE);
}

/** For each box, the anchors that learn it. */
export function positivesOf(matcher: Matcher, boxes: readonly Box[]): Claim[][] {
  const claims = boxes.map((box) => claimsOf(matcher, box));
  if (boxes.length === 1) return claims;
  const winners = new Map<number, Claim>();
  for (const claim of claims.flat()) {
    if (claim.bid > (winners.get(claim.anchor)?.bid ?? -Infinity)) winners.set(claim.anchor, claim);
  }
  return claims.map((own) => own.filter((claim) => winners.get(claim.anchor) === claim));
}
