/**
 * Box arithmetic as graph. A box is x1, y1, x2, y2 in input pixels, with pixel i spanning i to
 * i + 1. Sets are N×R×4, for batch N and R rows; a set that the batch shares is 1×R×4.
 */
import type { Size } from "../../vision/size.js";
import * as ir from "../ir/index.js";
import type { Tensor } from "../ir/index.js";

/** Stops `exp` from overflowing while a head is untrained; Faster R-CNN's usual bound. */
const LARGEST_LOG_GROWTH = Math.log(1000 / 16);
/** Square pixels. Keeps 0 / 0 out of overlaps between collapsed boxes. */
const SMALLEST_AREA = 1e-6;

export interface AnchorLevel {
  /** The map's size in cells. */
  readonly grid: Size;
  readonly stride: number;
  readonly shapes: readonly Size[];
}

export function anchorCount(levels: readonly AnchorLevel[]): number {
  return levels.reduce((sum, { grid, shapes }) => sum + grid.width * grid.height * shapes.length, 0);
}

/** 1×A×4 anchors centred on their cells: by level, then row, column and shape. */
export function anchorGrid(levels: readonly AnchorLevel[]): Tensor {
  const count = anchorCount(levels);
  const corners = new Float32Array(count * 4);
  let at = 0;
  for (const { grid, stride, shapes } of levels) {
    for (let row = 0; row < grid.height; row++) {
      for (let column = 0; column < grid.width; column++) {
        for (const { width, height } of shapes) {
          corners[at++] = (column + 0.5) * stride - width / 2;
          corners[at++] = (row + 0.5) * stride - height / 2;
          corners[at++] = (column + 0.5) * stride + width / 2;
          corners[at++] = (row + 0.5) * stride + height / 2;
        }
      }
    }
  }
  return ir.constant(corners, [1, count, 4]);
}

/** N×(S·C)×H×W, with S shapes a cell, becomes N×(H·W·S)×C in the order of `anchorGrid`. */
export function mapToRows(map: Tensor, shapesPerCell: number): Tensor {
  const [batch, channels, height, width] = ir.mapShape(map);
  return ir.reshape(ir.transpose(map, [0, 2, 3, 1]), [batch, height * width * shapesPerCell, channels / shapesPerCell]);
}

/** A set that the batch shares, repeated for each image of `like`. Adding zeros needs no known batch. */
export function perImage(boxes: Tensor, like: Tensor): Tensor {
  if (ir.dim(boxes, 0) === ir.dim(like, 0)) return boxes;
  const corner = like.shape.slice(1).reduce((part, _, axis) => ir.slice(part, axis + 1, 0, 1), like);
  return ir.add(boxes, ir.mul(ir.reshape(corner, [ir.dim(like, 0), 1, 1]), 0));
}

const firstPair = (rows: Tensor) => ir.slice(rows, 2, 0, 2);
const secondPair = (rows: Tensor) => ir.slice(rows, 2, 2, 2);

/** N×R×2. */
export function centers(boxes: Tensor): Tensor {
  return ir.mul(ir.add(firstPair(boxes), secondPair(boxes)), 0.5);
}

/** N×R×2 widths and heights. */
export function extents(boxes: Tensor): Tensor {
  return ir.sub(secondPair(boxes), firstPair(boxes));
}

/** The centre's shift in reference widths and heights, then the log of each side's growth. */
export function encode(boxes: Tensor, references: Tensor): Tensor {
  const unit = extents(references);
  const shift = ir.div(ir.sub(centers(boxes), centers(references)), unit);
  return ir.concat([shift, ir.log(ir.div(extents(boxes), unit))], 2);
}

export function decode(deltas: Tensor, references: Tensor): Tensor {
  const unit = extents(references);
  const center = ir.add(ir.mul(firstPair(deltas), unit), centers(references));
  const half = ir.mul(ir.exp(ir.minimum(secondPair(deltas), LARGEST_LOG_GROWTH)), ir.mul(unit, 0.5));
  return ir.concat([ir.sub(center, half), ir.add(center, half)], 2);
}

/** From each reference's centre to its box's left, top, right and bottom, in reference widths and heights. */
export function distances(boxes: Tensor, references: Tensor): Tensor {
  const [center, unit] = [centers(references), extents(references)];
  const [before, after] = [ir.sub(center, firstPair(boxes)), ir.sub(secondPair(boxes), center)];
  return ir.concat([ir.div(before, unit), ir.div(after, unit)], 2);
}

export function fromDistances(sides: Tensor, references: Tensor): Tensor {
  const [center, unit] = [centers(references), extents(references)];
  const [before, after] = [ir.mul(firstPair(sides), unit), ir.mul(secondPair(sides), unit)];
  return ir.concat([ir.sub(center, before), ir.add(center, after)], 2);
}

export function clip(boxes: Tensor, { width, height }: Size): Tensor {
  return ir.minimum(ir.relu(boxes), ir.constant([width, height, width, height]));
}

/** A set's four sides as separate tensors, which may broadcast against another set's. */
export interface Sides {
  readonly left: Tensor;
  readonly top: Tensor;
  readonly right: Tensor;
  readonly bottom: Tensor;
}

/** Each side is N×R×1, or `shape` when given. */
export function sidesOf(boxes: Tensor, shape: ir.Shape = boxes.shape.with(2, 1)): Sides {
  const side = (column: number) => ir.reshape(ir.slice(boxes, 2, column, 1), shape);
  return { left: side(0), top: side(1), right: side(2), bottom: side(3) };
}

export function area({ left, top, right, bottom }: Sides): Tensor {
  return ir.mul(ir.sub(right, left), ir.sub(bottom, top));
}

export function overlap(a: Sides, b: Sides): { shared: Tensor; union: Tensor; iou: Tensor } {
  const width = ir.relu(ir.sub(ir.minimum(a.right, b.right), ir.maximum(a.left, b.left)));
  const height = ir.relu(ir.sub(ir.minimum(a.bottom, b.bottom), ir.maximum(a.top, b.top)));
  const shared = ir.mul(width, height);
  const union = ir.add(ir.sub(ir.add(area(a), area(b)), shared), SMALLEST_AREA);
  return { shared, union, iou: ir.div(shared, union) };
}

/** N×R×1: each row of `a` against the same row of `b`. */
export function iou(a: Tensor, b: Tensor): Tensor {
  return overlap(sidesOf(a), sidesOf(b)).iou;
}

/** N×R×1: IoU less the empty share of the smallest box around both. */
export function generalizedIou(first: Tensor, second: Tensor): Tensor {
  const [a, b] = [sidesOf(first), sidesOf(second)];
  const { union, iou } = overlap(a, b);
  const around = area({
    left: ir.minimum(a.left, b.left),
    top: ir.minimum(a.top, b.top),
    right: ir.maximum(a.right, b.right),
    bottom: ir.maximum(a.bottom, b.bottom),
  });
  return ir.sub(ir.add(iou, ir.div(union, ir.add(around, SMALLEST_AREA))), 1);
}
