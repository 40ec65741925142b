/** Makes one training window, with its boxes, from a labelled frame. */
import type { Random } from "../../base/random.js";
import type { LabelledBox } from "../../data/dataset.js";
import type { Transform } from "../../language/plan.js";
import { areaOf, clipBox, type Box } from "../../vision/box.js";
import type { ScaledFrame } from "../../vision/scaling.js";
import type { Size } from "../../vision/size.js";
import { mapBox, type View } from "../../vision/view.js";
import { warp } from "../../vision/warp.js";
import { drawDecoy } from "./decoys.js";
import { drawMatrix } from "./draw-view.js";
import { adjustLevels } from "./levels.js";
import { NO_DONORS, paste, type Donors } from "./paste.js";
import { placeWindow } from "./place.js";
import { stilled } from "./still.js";

/** A box with less of its area in the window is neither learned nor taken for background. */
const LEAST_SHARE_SEEN = 0.9;
/** In pixels. A thinner sliver could round to no area in float32. */
const THINNEST = 0.01;

export interface WindowRecipe {
  readonly window: Size;
  readonly focus: number;
  readonly transforms: readonly Transform[];
  readonly donors?: Donors;
  /** What the frame shows that is labelled as no target. `focus` seeks these out as it does targets. */
  readonly distractors?: readonly { readonly box: Box }[];
}

export interface WindowBox {
  /** In the window's pixels, and clipped to it. */
  readonly box: Box;
  readonly label: number;
  readonly ignored: boolean;
}

/** A box within the frame as a window shows it, if it does. */
export function boxInView(view: View, { box, label, crowd }: LabelledBox): WindowBox | undefined {
  const mapped = mapBox(view, box);
  const seen = clipBox(mapped, view.size);
  if (Math.min(seen[2] - seen[0], seen[3] - seen[1]) < THINNEST) return undefined;
  return { box: seen, label, ignored: crowd || areaOf(seen) < LEAST_SHARE_SEEN * areaOf(mapped) };
}

/** Writes the window into C×H×W `into`, and returns the boxes that show in it. */
export function drawWindow(
  frame: ScaledFrame,
  labelled: readonly LabelledBox[],
  { window, focus, transforms, donors = NO_DONORS, distractors = [] }: WindowRecipe,
  random: Random,
  into: Float32Array,
): WindowBox[] {
  // Clipped first, or a target labelled over the frame's edge would always count as cut by the window.
  const boxes = labelled.map((entry) => ({ ...entry, box: clipBox(entry.box, frame) }));
  const subjects = [...boxes.filter(({ crowd }) => !crowd), ...distractors].map(({ box }) => clipBox(box, frame));
  const decoy = boxes.length === 0 ? drawDecoy(frame, subjects, transforms, random) : undefined;
  const subject = decoy?.subject ?? (random.chance(focus) ? subjects[random.below(subjects.length)] : undefined);
  const own = decoy?.transforms ?? transforms;
  const view = placeWindow(frame, drawMatrix(own, random), window, subject, random);
  warp(stilled(frame, transforms, random), view, into);
  const shown = boxes.flatMap((entry) => boxInView(view, entry) ?? []);
  const taken = shown.map(({ box }) => box);
  const pasted = paste(donors, transforms, window, taken, random, into);
  adjustLevels(into, own, random);
  return [...shown, ...pasted.map((entry) => ({ ...entry, ignored: false }))];
}
