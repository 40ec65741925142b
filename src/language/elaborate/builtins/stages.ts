/** From a first stage to a second: proposals, and their features. */
import { counted } from "../../../base/lists.js";
import { anchorCount, clip, perImage } from "../../../graph/boxes/geometry.js";
import { joinTruth, propose, pyramidLevel } from "../../../graph/boxes/propose.js";
import * as ir from "../../../graph/ir/index.js";
import type { Size } from "../../../vision/size.js";
import { asReal, requireSameSet } from "../broadcast.js";
import {
  boxes,
  checked,
  fraction,
  kindOf,
  listOf,
  located,
  optional,
  rows,
  sizeUpTo,
  stridedMap,
  whole,
} from "../types.js";
import { widthOf } from "../values.js";
import { builtin, layerOn, type Builtins } from "./define.js";

const boxCount = whole(1, 10_000);
const proposals = checked("boxes", "boxes from `propose`", ({ tensor, set: { valid, origin } }) =>
  valid && !origin ? { boxes: tensor, valid } : undefined,
);

export const stages: Builtins = {
  propose: builtin(
    "The `keep` best boxes, clipped to the input, after NMS among each level's `per_level` best. `scores` has one column, and may be logits.",
    {
      boxes: located(boxes),
      scores: located(rows),
      per_level: optional(boxCount, 2000),
      nms_iou: optional(fraction, 0.7),
      keep: optional(boxCount, 1000),
    },
    ({ boxes, scores, per_level: perLevel, nms_iou: nmsIou, keep }, site) => {
      requireSameSet(boxes, scores, site);
      if (widthOf(scores.value) !== 1) {
        const message = `a proposal has one score, but these rows have ${widthOf(scores.value)}`;
        throw scores.site.error("channel-mismatch", message, "give the head one channel for each anchor of a cell");
      }
      const { run } = site;
      const [{ set }, ranks] = [boxes.value, asReal(scores.value.tensor)];
      const corners = clip(perImage(boxes.value.tensor, ranks), run.input?.size as Size);
      const levels = set.levels?.map((level) => anchorCount([level])) ?? [ir.dim(corners, 1)];
      // Padding from an earlier stage collapses, and is dropped with the other thin boxes.
      const offered = set.valid ? ir.where(set.valid, corners, 0) : corners;
      const name = `proposals_${run.stages.length}`;
      const { boxes: tensor, valid } = propose(offered, ranks, levels, { perLevel, nmsIou, keep }, name);
      run.stages.push({ name: "propose", site, result: valid, dense: { boxes: corners, scores: ir.sigmoid(ranks) } });
      return { kind: "boxes", tensor, set: { description: counted(ir.dim(tensor, 1), "proposal"), valid } };
    },
  ),

  join: builtin(
    "The proposals and the labelled boxes as one set, so that a second stage has positives from its first step.",
    { proposals, truth: kindOf(["truth"], "`truth`") },
    ({ proposals, truth: { truth } }) => {
      const { boxes: tensor, valid } = joinTruth(proposals, truth);
      return { kind: "boxes", tensor, set: { description: "the proposals with the truth", valid } };
    },
  ),

  RoiAlign: layerOn(
    "Applied to `(maps, boxes)`, it gives rows of each box's features in `size` bins, from the map that suits the " +
      "box's area. A bin is the mean of `samples` by `samples` points.",
    { size: sizeUpTo(32), samples: optional(whole(1, 4), 2) },
    { maps: listOf(stridedMap, 1), boxes },
    ({ size, samples }, { maps, boxes }, _, site) => {
      const strides = maps.map(({ stride }) => stride);
      if (strides.some((stride, index) => stride <= (strides[index - 1] ?? 0))) {
        throw site.error("out-of-range", "`maps`", "in order, finest first", `of strides ${strides.join(", ")}`);
      }
      const tensors = maps.map(({ tensor }) => asReal(tensor)) as [ir.Tensor, ...ir.Tensor[]];
      const channels = tensors.map((map) => ir.dim(map, 1));
      if (new Set(channels).size > 1) {
        throw site.error("channel-mismatch", `the maps have different numbers of channels: ${channels.join(", ")}`);
      }
      const corners = perImage(boxes.tensor, tensors[0]);
      const tensor = ir.roiAlign(tensors, corners, pyramidLevel(corners, strides), { ...size, samples, strides });
      site.run.stages.push({ name: "RoiAlign", site, result: tensor });
      return { kind: "rows", tensor, set: boxes.set };
    },
  ),

  flatten: builtin(
    "A map as one vector, channel by channel, or a list of lists as one list. Rows, such as `RoiAlign` gives, are flat already.",
    { x: kindOf(["map", "rows", "list"]) },
    ({ x }, site) => {
      if (x.kind === "list") {
        const lists = listOf(kindOf(["list"])).read({ value: x, site }, "`x` of `flatten`");
        for (const { items } of lists) site.run.spend("steps", items.length, site);
        return { kind: "list", items: lists.flatMap(({ items }) => items) };
      }
      if (x.kind === "rows") return x;
      const { shape } = x.tensor;
      return { kind: "vector", tensor: ir.reshape(x.tensor, [ir.dim(x.tensor, 0), ir.elementCount(shape.slice(1))]) };
    },
  ),
};
