/**
 * Whether a model's selected boxes follow from its dense ones. Two correct runtimes may break a
 * near-tie differently, so this asks for a valid selection, never for one particular selection.
 */
import type { HostTensors } from "../base/host-tensor.js";
import type { SelectionRule } from "../graph/boxes/select.js";
import { dim, named } from "../graph/ir/index.js";
import { iouOf, type Box } from "../vision/box.js";
import type { Detection } from "../vision/model.js";

/** Pixels. */
export const BOX_TOLERANCE = 0.1;
export const SCORE_TOLERANCE = 1e-3;
const IOU_TOLERANCE = 1e-3;

const iou = (a: Detection, b: Detection) => (a.label === b.label ? iouOf(a.box, b.box) : 0);

function isSame(a: Detection, b: Detection): boolean {
  if (a.label !== b.label || Math.abs(a.score - b.score) > SCORE_TOLERANCE) return false;
  return a.box.every((corner, side) => Math.abs(corner - b.box[side]!) <= BOX_TOLERANCE);
}

/** Both results are for one image. Says what is wrong, or `undefined`. */
export function selectionFault(dense: HostTensors, selected: HostTensors, rule: SelectionRule): string | undefined {
  const boxAt = (tensors: HostTensors, row: number) =>
    [...named(tensors, "boxes").data.subarray(4 * row, 4 * row + 4)] as unknown as Box;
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

  const passes = ({ score, label }: Detection) =>
    score > 0 && score >= Math.fround(rule.thresholds?.[label] ?? rule.threshold);
  const ranks = slots.map((box) => box.score + Number(passes(box)));
  if (ranks.some((rank, row) => !(rank <= (ranks[row - 1] ?? Infinity)))) return "its boxes are not best first";
  const passing = kept.filter(passes).length;
  if (named(selected, "count").data[0] !== passing)
    return "its count is not the number of boxes that pass the threshold";
  if (!kept.every((box) => offered.some((other) => isSame(box, other))))
    return "it gives a box that no anchor predicts";
  if (kept.some((box, row) => kept.slice(0, row).some((better) => iou(box, better) > rule.nmsIou + IOU_TOLERANCE))) {
    return "it keeps two boxes that NMS should have made one";
  }

  // A box may be missing because it was no candidate, because every slot went to a better one, or by NMS.
  const cutOff =
    Math.max(offered[rule.candidates]?.score ?? 0, Math.min(...slots.map(({ score }) => score))) + SCORE_TOLERANCE;
  const accountsFor = (box: Detection, missing: Detection) =>
    isSame(box, missing) ||
    (box.score >= missing.score - SCORE_TOLERANCE && iou(box, missing) > rule.nmsIou - IOU_TOLERANCE);
  const lost = offered.find((box) => box.score > cutOff && !kept.some((other) => accountsFor(other, box)));
  return lost && `it loses a box with score ${lost.score.toFixed(3)}`;
}
