/** Draws the geometry of training windows, without their pixels, by the loader's own code. */
import type { Random } from "../../base/random.js";
import type { LabelledBox, LabelledImage } from "../../data/dataset.js";
import type { Augmentation, TrainingPlan } from "../../language/plan.js";
import { clipBox, sharedArea, type Box } from "../../vision/box.js";
import { type Matrix, type View } from "../../vision/view.js";
import { drawMatrix } from "../augment/draw-view.js";
import { boxInView } from "../augment/index.js";
import { footprintOf, placeWindow } from "../augment/place.js";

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
export type Window = readonly {
  readonly target: Target;
  /** In the window's pixels. */
  readonly box: Box;
  readonly counted: boolean;
}[];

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
  return image.boxes.flatMap((own, index) =>
    own.crowd ? [] : { ...own, box: clipBox(own.box, image), index, views: 0 },
  );
}

export function isTooSmall([x1, y1, x2, y2]: Box, { high }: Zoom): boolean {
  return Math.max(x2 - x1, y2 - y1) * high < SHORTEST || Math.min(x2 - x1, y2 - y1) * high < THINNEST;
}

function windowAt(view: View, all: readonly Target[], wanted: number): Window {
  // It spares a crowded frame most of the exact test.
  const reach = footprintOf(view);
  return all.flatMap((target) => {
    const seen = sharedArea(target.box, reach) > 0 && boxInView(view, target);
    if (!seen || seen.ignored) return [];
    const counted = target.views < wanted;
    if (counted) target.views++;
    return { target, box: seen.box, counted };
  });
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
