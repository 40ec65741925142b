/**
 * The rules that fit a detector's geometry to labelled boxes. `init --data` writes what they give, and `check --data`
 * holds any spec against them. A box's side is the square root of its area, in pixels.
 */
import { clamp, groupBy, quantile, spread } from "../../base/lists.js";
import { inWholePixels } from "../../data/anchors/cluster.js";
import { targetsOf, type LabelledBox, type LabelledImage } from "../../data/dataset.js";
import { clipBox, iouOf, sideOf, sizeOf, type Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";

/** More would change no figure, and comparing neighbours takes a while. */
const MOST_IMAGES = 5000;
/** A level answers for sides of up to this many strides, and the last for lengths of up to twice that. */
const SIDE_IN_STRIDES = 4;
/** A cell of `Compact` sees at least this many of its strides. */
const FIELD_IN_STRIDES = 6;
const ZOOMING_ROOM = 1.5;
/** `Compact` has these. Its stride of 16 is there for context, with or without anchors. */
const [STRIDES, CONTEXT_STRIDE] = [[4, 8, 16, 32, 64, 128], 16];
/** A finer stride than 8 doubles the cost, so it is only for targets that a cell of 8 would not fit in. */
const FINEST_FROM_SIDE = [
  { side: 128, stride: 32 },
  { side: 64, stride: 16 },
  { side: 8, stride: 8 },
];
const [CROP_STEP, LEAST_CROP] = [32, 64];
/** Larger frames are searched in tiles. */
const LARGEST_INPUT = { width: 1920, height: 1088 };
/** NMS always drops boxes that overlap more than the last, and never those that overlap less than the first. */
const [LEAST_NMS_IOU, MOST_NMS_IOU] = [0.3, 0.7];
/** Two found boxes overlap more than their labels do. */
const NMS_MARGIN = 0.1;

export const roundUp = (value: number, step: number) => step * Math.ceil(value / step - 1e-9);
const at = <T>(items: readonly T[], valueOf: (item: T) => number, share: number) =>
  quantile(Float64Array.from(items, valueOf).sort(), share);
/** The least value that at least `share` of them are within. */
const within: typeof at = (items, valueOf, share) => -at(items, (item) => -valueOf(item), 1 - share);
const lengthOf = (box: Box) => Math.max(box[2] - box[0], box[3] - box[1]);

export interface Measures {
  readonly boxes: readonly Box[];
  /** The side that a tenth of the boxes are under. */
  readonly small: number;
  /** The length that 98% of all boxes, and 80% of each class's, are within. */
  readonly large: number;
  /** The length that a crop must hold: `large`, and room to zoom a usual box. */
  readonly held: number;
  /** The IoU with a neighbour of its class that 99% of the boxes are within. */
  readonly overlap: number;
  readonly fullest: number;
  /** The sides that nine in ten frames are within, or more if the `large` boxes need it. */
  readonly frame: Size;
}

function overlapOf(one: LabelledBox, all: readonly LabelledBox[]): number {
  const neighbours = all.filter((other) => other !== one && other.label === one.label);
  return neighbours.reduce((most, { box }) => Math.max(most, iouOf(one.box, box)), 0);
}

/** `all` has at least one target. */
export function measure(all: readonly LabelledImage[]): Measures {
  const labelled = all.filter((image) => targetsOf(image).length > 0);
  const byImage = spread(labelled, MOST_IMAGES).map((image) =>
    targetsOf(image).map((target) => ({ ...target, box: clipBox(target.box, image) })),
  );
  const boxes = byImage.flat().map(({ box }) => box);
  const classes = [...groupBy(byImage.flat(), ({ label }) => label).values()];
  const ofClasses = classes.map((own) => within(own, ({ box }) => lengthOf(box), 0.8));
  const large = Math.max(within(boxes, lengthOf, 0.98), ...ofClasses);
  const overlaps = byImage.flatMap((own) => own.map((one) => overlapOf(one, own)));
  const frameSide = (side: keyof Size) => {
    const sideWithin = (share: number) => within(all, (image) => image[side], share);
    return Math.max(Math.min(sideWithin(0.9), LARGEST_INPUT[side]), Math.min(sideWithin(1), large));
  };
  return {
    boxes,
    small: at(boxes, sideOf, 0.1),
    large,
    held: Math.max(large, ZOOMING_ROOM * at(boxes, lengthOf, 0.5)),
    overlap: within(overlaps, Number, 0.99),
    fullest: within(labelled, (image) => targetsOf(image).length, 1),
    frame: { width: frameSide("width"), height: frameSide("height") },
  };
}

export interface FittedLevel {
  readonly stride: number;
  /** The median of the boxes that it answers for. */
  readonly anchor: Size;
}

export function fitLevels({ boxes, small, large }: Measures): FittedLevel[] {
  const finest = FINEST_FROM_SIDE.find(({ side }) => small >= side)?.stride ?? STRIDES[0]!;
  const strides = STRIDES.filter(
    (stride) => stride === finest || (stride > finest && SIDE_IN_STRIDES * stride < large),
  );
  const suits = (box: Box, stride: number) =>
    sideOf(box) <= SIDE_IN_STRIDES * stride && lengthOf(box) <= FIELD_IN_STRIDES * stride;
  const members = groupBy(boxes, (box) => strides.find((stride) => suits(box, stride)) ?? strides.at(-1));
  return strides.map((stride) => {
    const sizes = members.get(stride)?.map(sizeOf) ?? [{ width: 3 * stride, height: 3 * stride }];
    // A box's shift is learned in anchor sides, which must not be far below a cell's.
    const median = (side: keyof Size) =>
      clamp(
        at(sizes, (size) => size[side], 0.5),
        stride,
        FIELD_IN_STRIDES * stride,
      );
    return { stride, anchor: inWholePixels({ width: median("width"), height: median("height") }) };
  });
}

/** Every stride divides it, so that no edge is left without cells. */
export function fitInput({ frame }: Measures, levels: readonly FittedLevel[]): Size {
  const step = Math.max(CONTEXT_STRIDE, levels.at(-1)!.stride);
  return { width: roundUp(frame.width, step), height: roundUp(frame.height, step) };
}

/** The smallest that holds a box of `length`, within `input`. The smaller it is, the more targets a step sees. */
export function fitCrop(length: number, input: Size, stride = 1): Size {
  const side = Math.max(LEAST_CROP, roundUp(length, Math.max(stride, CROP_STEP)));
  return { width: Math.min(side, input.width), height: Math.min(side, input.height) };
}

export function fitNms({ overlap }: Measures): number {
  return clamp(Math.round(20 * (overlap + NMS_MARGIN)) / 20, LEAST_NMS_IOU, MOST_NMS_IOU);
}
