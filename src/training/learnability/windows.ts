/** Draws the geometry of training windows, without their pixels, by the loader's own code. */
import type { Random } from "../../base/random.js";
import type { LabelledBox, LabelledImage } from "../../data/dataset.js";
import type { Augmentation, TrainingPlan } from "../../language/plan.js";
import { clipBox, type Box } from "../../vision/box.js";
import { invert, mappedRadii, type Matrix, type View } from "../../vision/view.js";
import { drawMatrix } from "../augment/draw-view.js";
import { boxInView } from "../augment/index.js";
import { placeWindow } from "../augment/place.js";

/** In pixels, at the largest zoom: a box must be this long one way, and this thick the other. */
export const SHORTEST = 2;
export const THINNEST = 1;

export interface Zoom {
  readonly low: number;
  readonly high: number;
}

/** A labelled box that is no crowd, clipped to its frame. */
export interface Target extends LabelledBox {
  /** Among its image's boxes, from 0. */
  readonly index: number;
  /** In how many windows it has been counted. */
  views: number;
}

/** The boxes that one window would teach. Those that have all their views still compete for anchors. */
export interface Window {
  readonly targets: readonly Target[];
  /** For each target, in the window's pixels. */
  readonly boxes: readonly Box[];
  readonly counted: readonly boolean[];
}

function transformedShare(augment: Augmentation): number {
  return augment.kind === "online" ? 1 : augment.ratio / (augment.ratio + 1);
}

export function zoomOf(augment: Augmentation): Zoom {
  const rescales = transformedShare(augment) > 0 ? augment.transforms.filter(({ kind }) => kind === "rescale") : [];
  const end = (side: keyof Zoom) => rescales.reduce((zoom, step) => zoom * ("low" in step ? step[side] : 1), 1);
  if (augment.kind === "online") return { low: end("low"), high: end("high") };
  return { low: Math.min(1, end("low")), high: Math.max(1, end("high")) };
}

export function targetsOf(image: LabelledImage): Target[] {
  return image.boxes
    .map(({ box, label, crowd }, index) => ({ box: clipBox(box, image), label, crowd, index, views: 0 }))
    .filter(({ crowd }) => !crowd);
}

export function isTooSmall([x1, y1, x2, y2]: Box, { high }: Zoom): boolean {
  return Math.max(x2 - x1, y2 - y1) * high < SHORTEST || Math.min(x2 - x1, y2 - y1) * high < THINNEST;
}

function windowAt(view: View, all: readonly Target[], wanted: number): Window {
  const { matrix, centre, size } = view;
  // The window's corners lie within this of its centre. It spares a crowded frame most of the exact test.
  const radii = mappedRadii(invert(matrix), [0, 0, Math.SQRT2 * size.width, Math.SQRT2 * size.height]);
  const [left, right] = [centre[0] - radii[0], centre[0] + radii[0]];
  const [top, bottom] = [centre[1] - radii[1], centre[1] + radii[1]];
  const window = { targets: [] as Target[], boxes: [] as Box[], counted: [] as boolean[] };
  for (const target of all) {
    const { box } = target;
    if (box[2] < left || box[0] > right || box[3] < top || box[1] > bottom) continue;
    const seen = boxInView(view, target);
    if (!seen || seen.ignored) continue;
    window.targets.push(target);
    window.boxes.push(seen.box);
    window.counted.push(target.views < wanted);
    if (target.views < wanted) target.views++;
  }
  return window;
}

/** Windows over each target in turn, until it has `wanted` views. One that is left with none fits no window. */
export function* windowsOver(
  image: LabelledImage,
  targets: readonly Target[],
  { window, augment }: Pick<TrainingPlan, "window" | "augment">,
  wanted: number,
  random: Random,
): Generator<Window> {
  const over = (target: Target, matrix: Matrix) =>
    windowAt(placeWindow(image, matrix, window, target.box, random), targets, wanted);
  for (const target of targets) {
    for (let attempt = 0; attempt < wanted && target.views < wanted; attempt++) {
      yield over(target, drawMatrix(random.chance(transformedShare(augment)) ? augment.transforms : [], random));
    }
    if (target.views > 0) continue;
    const { low } = zoomOf(augment);
    yield over(target, [low, 0, 0, low]);
  }
}
