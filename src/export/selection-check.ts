/**
 * Whether a model's selected boxes follow from its dense ones. Two correct runtimes may break a
 * near-tie differently, so this asks for a valid selection, never for one particular selection.
 */
import type { HostTensors } from "../base/host-tensor.js";
import type { SelectionRule } from "../graph/boxes/select.js";
import { dim, named } from "../graph/ir/index.js";

/** Pixels. */
export const BOX_TOLERANCE = 0.1;
export const SCORE_TOLERANCE = 1e-3;
const IOU_TOLERANCE = 1e-3;

interface Scored {
  readonly box: ArrayLike<number>;
  readonly score: number;
  readonly label: number;
}

function iou(first: Scored, second: Scored): number {
  const [[a1 = 0, b1 = 0, a2 = 0, b2 = 0], [c1 = 0, d1 = 0, c2 = 0, d2 = 0]] = [
    Array.from(first.box),
    Array.from(second.box),
  ];
  const shared = Math.max(0, Math.min(a2, c2) - Math.max(a1, c1)) * Math.max(0, Math.min(b2, d2) - Math.max(b1, d1));
  return shared === 0 || first.label !== second.label
    ? 0
    : shared / ((a2 - a1) * (b2 - b1) + (c2 - c1) * (d2 - d1) - shared);
}

function isSame(a: Scored, b: Scored): boolean {
  if (a.label !== b.label || Math.abs(a.score - b.score) > SCORE_TOLERANCE) return false;
  return [0, 1, 2, 3].every((side) => Math.abs(Number(a.box[side]) - Number(b.box[side])) <= BOX_TOLERANCE);
}

/** Both results are for one image. Says what is wrong, or `undefined`. */
export function selectionFault(dense: HostTensors, selected: HostTensors, rule: SelectionRule): string | undefined {
  const boxAt = (tensors: HostTensors, row: number) => named(tensors, "boxes").data.subarray(4 * row, 4 * row + 4);
  const classes = dim(named(dense, "scores"), 2);
  const offered = Array.from(named(dense, "scores").data, (score, pair) => ({
    box: boxAt(dense, Math.floor(pair / classes)),
    score,
    label: pair % classes,
  })).sort((a, b) => b.score - a.score);
  const slots = Array.from(named(selected, "scores").data, (score, row) => ({
    box: boxAt(selected, row),
    score,
    label: Number(named(selected, "labels").data[row]),
  }));
  const kept = slots.filter(({ score }) => score > 0);

  if (slots.some(({ score }, row) => !(score <= (slots[row - 1]?.score ?? Infinity))))
    return "its boxes are not best first";
  const passing = kept.filter(({ score }) => score >= Math.fround(rule.threshold)).length;
  if (named(selected, "count").data[0] !== passing)
    return "its count is not the number of boxes that pass the threshold";
  if (!kept.every((box) => offered.some((other) => isSame(box, other))))
    return "it gives a box that no anchor predicts";
  if (kept.some((box, row) => kept.slice(0, row).some((better) => iou(box, better) > rule.nmsIou + IOU_TOLERANCE))) {
    return "it keeps two boxes that NMS should have made one";
  }

  // A box may be missing because it was no candidate, because every slot went to a better one, or by NMS.
  const cutOff = Math.max(offered[rule.candidates]?.score ?? 0, slots.at(-1)?.score ?? 0) + SCORE_TOLERANCE;
  const accountsFor = (box: Scored, missing: Scored) =>
    isSame(box, missing) ||
    (box.score >= missing.score - SCORE_TOLERANCE && iou(box, missing) > rule.nmsIou - IOU_TOLERANCE);
  const lost = offered.find((box) => box.score > cutOff && !kept.some((other) => accountsFor(other, box)));
  return lost && `it loses a box with score ${lost.score.toFixed(3)}`;
}
