/**
 * How much of the image a cell sees, by equation 6 of the GC-Faster-RCNN paper. Through top-down
 * links and global pooling every cell sees the whole frame, which says nothing about anchor sizes.
 * So where paths meet, only those that were enlarged least count: the lateral ones.
 */
import * as ir from "../../graph/ir/index.js";
import { formatRoundedSize } from "../../vision/size.js";
import type { Report } from "../syntax/diagnostics.js";
import type { LevelSummary } from "./detector.js";
import type { Grid, Run } from "./run.js";

interface Field {
  /** In input pixels, as is the stride. */
  readonly side: number;
  readonly stride: number;
  /** By how much the path was upsampled in all. */
  readonly enlarged: number;
}

function through(field: Field, kernel: number, stride: number): Field {
  return { ...field, side: field.side + (kernel - 1) * field.stride, stride: field.stride * stride };
}

function fieldOf(node: ir.Tensor, operands: readonly (Field | null)[]): Field | null {
  if (node.op === "input" && node.attrs.name === "image") return { side: 1, stride: 1, enlarged: 1 };
  const [field] = operands.filter((each) => each !== null).sort((a, b) => a.enlarged - b.enlarged || b.side - a.side);
  // A pooled vector has two axes, so a path ends there.
  if (!field || node.shape.length !== 4) return null;
  if (node.op === "conv")
    return through(field, ir.spanOf(ir.dim(node.inputs[1], 2), node.attrs.dilation), node.attrs.stride);
  if (node.op === "max_pool") return through(field, node.attrs.kernel, node.attrs.stride);
  if (node.op !== "resize") return field;
  const growth = ir.dim(node, 3) / ir.dim(node.inputs[0], 3);
  const enlarged = field.enlarged * Math.max(1, growth);
  return { ...through(field, node.attrs.mode === "bilinear" ? 2 : 1, 1 / growth), enlarged };
}

/** For each of the maps, the side of what a cell sees; nothing if it sees no pixel along the lateral path. */
export function receptiveFields(maps: readonly ir.Tensor[]): (number | undefined)[] {
  const fieldAt = ir.foldGraph<Field | null>(maps, (node, operands) => fieldOf(node as ir.Tensor, operands));
  return maps.map(fieldAt).map((field) => (field ? Math.round(field.side) : undefined));
}

export function levelsOf({ levels, maps }: Grid): LevelSummary[] {
  const fields = receptiveFields(maps);
  return levels.map(({ grid: { width, height }, stride, shapes }, index) => {
    const field = fields[index];
    return { grid: { width, height }, stride, ...(field !== undefined && { receptiveField: field }), shapes };
  });
}

export function gridsUnder(roots: readonly ir.Tensor[], { grids }: Run): Grid[] {
  const nodes = new Set(ir.topologicalOrder(roots));
  return grids.filter(({ tensor }) => nodes.has(tensor));
}

export function warnOfLargeAnchors(grids: readonly Grid[], report: Report): void {
  for (const grid of grids) {
    const excesses = levelsOf(grid).flatMap(({ shapes, stride, receptiveField: field = Infinity }) => {
      const large = shapes.filter(({ width, height }) => Math.max(width, height) > field);
      return large.length === 0 ? [] : { anchors: large.map(formatRoundedSize), stride, field };
    });
    if (excesses.length > 0) report.add(grid.site.location(), "anchor-exceeds-field", excesses);
  }
}
