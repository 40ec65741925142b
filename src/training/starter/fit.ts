/**
 * The rules that fit a detector's geometry to labelled boxes. `init --data` writes what they give, and `check --data`
 * holds any spec against them. A box's side is the square root of its area, in pixels.
 */
import { clamp, groupBy, quantile, spread } from "../../base/lists.js";
import { inWholePixels } from "../../data/anchors/cluster.js";
import { targetsOf, type LabelledImage } from "../../data/dataset.js";
import { clipBox, iouOf, sideOf, sizeOf, type Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";

/** More would change no figure, and comparing neighbours takes a while. */
const MOST_IMAGES = 5000;
/** A level answers for sides of up to this many strides, and the last for lengths of up to twice that. */
const SIDE_IN_STRIDES = 4;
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
const at = (values: readonly number[], share: number) => quantile(Float64Array.from(values).sort(), share);
/** The least value that at least `share` of them are within. */
const within = (values: readonly number[], share: number) =>
  -at(
    values.map((value) => -value),
    1 - share,
  );
const lengthOf = (box: Box) => Math.max(box[2] - box[0], box[3] - box[1]);

export interface Measures {
  readonly boxes: readonly Box[];
  /** The side that a tenth of the boxes are under. */
  readonly small: number;
  /** The length that 98% of all boxes, and 80% of each class's, are within. */
  readonly large: number;
  /** The IoU with a neighbour of its class that 1% of the boxes are above. */
  readonly overlap: number;
  readonly fullest: number;
  /** The sides that nine in ten frames are within. */
  readonly frame: Size;
}

/** `all` has at least one target. */
export function measure(all: readonly LabelledImage[]): Measures {
  const images = spread(
    all.filter((image) => targetsOf(image).length > 0),
    MOST_IMAGES,
  );
  const byImage = images.map((image) =>
    targetsOf(image).map(({ box, label }) => ({ box: clipBox(box, image), label })),
  );
  const overlaps = byImage.flatMap((own) =>
    own.map((one) =>
      own.reduce(
        (most, other) =>
          other === one || other.label !== one.label ? most : Math.max(most, iouOf(one.box, other.box)),
        0,
      ),
    ),
  );
  const boxes = byImage.flat().map(({ box }) => box);
  const ofClasses = [...groupBy(byImage.flat(), ({ label }) => label).values()].map((own) =>
    within(
      own.map(({ box }) => lengthOf(box)),
      0.8,
    ),
  );
  const frameSide = (side: keyof Size) =>
    within(
      all.map((image) => image[side]),
      0.9,
    );
  return {
    boxes,
    small: at(boxes.map(sideOf), 0.1),
    large: Math.max(within(boxes.map(lengthOf), 0.98), ...ofClasses),
    overlap: within(overlaps, 0.99),
    fullest: all.reduce((most, image) => Math.max(most, targetsOf(image).length), 0),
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
  const levelOf = (box: Box) => strides.find((stride) => sideOf(box) <= SIDE_IN_STRIDES * stride) ?? strides.at(-1);
  const members = groupBy(boxes, levelOf);
  return strides.map((stride) => {
    const sizes = members.get(stride)?.map(sizeOf) ?? [{ width: 3 * stride, height: 3 * stride }];
    // A box's shift is learned in anchor sides, which must not be far below a cell's.
    const median = (side: keyof Size) =>
      Math.max(
        stride,
        at(
          sizes.map((size) => size[side]),
          0.5,
        ),
      );
    return { stride, anchor: inWholePixels({ width: median("width"), height: median("height") }) };
  });
}

/** Every stride divides it, so that no edge is left without cells. */
export function fitInput({ frame, large }: Measures, levels: readonly FittedLevel[]): Size {
  const step = Math.max(CONTEXT_STRIDE, levels.at(-1)!.stride);
  const side = (name: keyof Size) => roundUp(Math.min(frame[name], Math.max(large, LARGEST_INPUT[name])), step);
  return { width: side("width"), height: side("height") };
}

/** The smallest that holds a box of `length`, within `input`. The smaller it is, the more targets a step sees. */
export function fitCrop(length: number, input: Size, stride = 1): Size {
  const side = Math.max(LEAST_CROP, roundUp(length, Math.max(stride, CROP_STEP)));
  return { width: Math.min(side, input.width), height: Math.min(side, input.height) };
}

export function fitNms({ overlap }: Measures): number {
  return clamp(Math.round(20 * (overlap + NMS_MARGIN)) / 20, LEAST_NMS_IOU, MOST_NMS_IOU);
}
