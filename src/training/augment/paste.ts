/**
 * Pastes targets, and things that are not targets, from a batch's frames into a window. Both kinds are pasted alike,
 * so that neither the seam nor the background tells them apart.
 */
import { atWeight, clamp, sumOf } from "../../base/lists.js";
import { logUniform, type Random } from "../../base/random.js";
import type { LabelledBox } from "../../data/dataset.js";
import type { Transform } from "../../language/plan.js";
import { centreOf, sideOf, type Box } from "../../vision/box.js";
import type { ScaledFrame } from "../../vision/scaling.js";
import type { Size } from "../../vision/size.js";
import { mapBox, mappedRadii, type Matrix, type View } from "../../vision/view.js";
import { warp } from "../../vision/warp.js";
import { drawMatrix } from "./draw-view.js";
import { footprintOf } from "./place.js";
import { findSpots, touches } from "./spots.js";

/** In the window's pixels: a patch fades out over this margin around its box. */
const FEATHER = 4;
/** Places tried for a patch, before it is left out. */
const ATTEMPTS = 8;
/** As shares of a patch's peak. A target that cannot be seen would teach the detector to fire on clutter. */
const MOST_CLUTTER = 0.25;
const LEAST_PEAK_KEPT = 0.7;
/** Spots this strong or more are drawn equally often, or one hot aircraft would crowd out every bird. */
const CLEAR_STRENGTH = 3;
/** The share of labelled distractors that are disguised, and how far their size and their aspect then vary. */
const DISGUISED = 0.7;
const DISGUISE_ZOOM = { low: 0.8, high: 2.4 };
const DISGUISE_STRETCH = { low: 1 / 1.4, high: 1.4 };
/** A far one is faint, and would be brighter at that size. It is raised no further than to this peak. */
const DISGUISE_GAIN = { low: 1, high: 3 };
const MOST_RAISED_PEAK = 0.65;

export interface LabelledFrame {
  readonly frame: ScaledFrame;
  readonly boxes: readonly LabelledBox[];
  readonly distractors?: readonly { readonly box: Box }[];
}

interface Cutting {
  readonly from: LabelledFrame;
  readonly box: Box;
  /** Absent for a spot. */
  readonly label?: number;
  readonly isLabelledDistractor?: boolean;
}

/** What a batch's frames have to give. Each entry is drawn by its weight. */
export interface Donors {
  readonly targets: readonly (Cutting & { readonly weight: number })[];
  readonly spots: readonly (Cutting & { readonly weight: number })[];
}

export const NO_DONORS: Donors = { targets: [], spots: [] };

export function donorsOf(frames: readonly LabelledFrame[]): Donors {
  return {
    targets: frames.flatMap((from) =>
      from.boxes.flatMap(({ box, label, crowd }) => (crowd ? [] : { from, box, label, weight: 1 })),
    ),
    spots: frames.flatMap((from): Donors["spots"] => {
      const labelled = { from, weight: CLEAR_STRENGTH ** 2, isLabelledDistractor: true };
      if (from.distractors?.length) return from.distractors.map(({ box }) => ({ ...labelled, box }));
      // Beside a target, a spot may be another that was left unlabelled, or scenery that shows in every frame.
      const found = from.boxes.length === 0 ? findSpots(from.frame) : [];
      return found.map(({ box, strength }) => ({ from, box, weight: Math.min(strength, CLEAR_STRENGTH) ** 2 }));
    }),
  };
}

/** Brings a distractor to about a target's size, at any angle, so that only its shape tells the two apart. */
function disguise(box: Box, target: Box, random: Random): Matrix {
  const zoom = (sideOf(target) / sideOf(box)) * logUniform(DISGUISE_ZOOM, random);
  const [stretch, angle] = [logUniform(DISGUISE_STRETCH, random), random.between(0, 2 * Math.PI)];
  const [across, down, cos, sin] = [zoom * stretch, zoom / stretch, Math.cos(angle), Math.sin(angle)];
  return [across * cos, -across * sin, down * sin, down * cos];
}

/** What a thing adds to its background: C×H×W differences, which are 0 at the edge. */
interface Patch extends Size {
  readonly levels: Float32Array;
  /** In the patch's pixels. */
  readonly box: Box;
}

/** Gives nothing when the patch would not fit the window, or would bring the frame's edge or another box along. */
function cut({ from, box }: Cutting, matrix: Matrix, gain: number, window: Size): Patch | undefined {
  const [width, height] = mappedRadii(matrix, box).map((radius) => 2 * Math.ceil(radius + FEATHER)) as [number, number];
  const [x, y] = centreOf(box);
  const view: View = { matrix, centre: [Math.round(x), Math.round(y)], size: { width, height } };
  const { frame, boxes } = from;
  const source = footprintOf(view);
  if (width > window.width || height > window.height) return undefined;
  if (source[0] < 0 || source[1] < 0 || source[2] > frame.width || source[3] > frame.height) return undefined;
  if (boxes.some((other) => other.box !== box && touches(other.box, source))) return undefined;

  const length = frame.channels * width * height;
  const planes = new Float32Array(length * (1 + (frame.past?.length ?? 0)));
  warp(frame, view, planes);
  const levels = foreground(planes.subarray(0, length), width, height);
  const kept = Math.min(gain, Math.max(1, MOST_RAISED_PEAK / peakOf(levels)));
  return { levels: levels.map((level) => level * kept), width, height, box: mapBox(view, box) };
}

/** Of C×H×W levels, what differs from their background, fading to 0 at the edge. */
function foreground(levels: Float32Array, width: number, height: number): Float32Array {
  const fade = (at: number, length: number) => Math.min(FEATHER, at, length - 1 - at) / FEATHER;
  const differences = new Float32Array(levels.length);
  for (let start = 0; start < levels.length; start += width) {
    const rowFade = fade((start / width) % height, height);
    // Skies change with height, so each row has a background of its own: the line between its two ends.
    const left = (levels[start]! + levels[start + 1]!) / 2;
    const slope = ((levels[start + width - 2]! + levels[start + width - 1]!) / 2 - left) / (width - 2);
    for (let column = 0; column < width; column++) {
      const background = left + slope * (column - 0.5);
      differences[start + column] = (levels[start + column]! - background) * rowFade * fade(column, width);
    }
  }
  return differences;
}

function peakOf(differences: Float32Array): number {
  let peak = 0;
  for (let at = 0; at < differences.length; at++) peak = Math.max(peak, Math.abs(differences[at]!));
  return peak;
}

/** Adds the patch with its corner at (`left`, `top`), unless clutter would hide it there, or black or white clip it. */
function tryToAdd({ levels, width, height }: Patch, left: number, top: number, window: Size, into: Float32Array) {
  const rows = Array.from({ length: levels.length / width }, (_, row) => {
    const start = (Math.floor(row / height) * window.height + top + (row % height)) * window.width + left;
    return into.subarray(start, start + width);
  });
  const place = new Float32Array(levels.length);
  rows.forEach((row, index) => place.set(row, index * width));
  const peak = peakOf(levels);
  if (peakOf(foreground(place, width, height)) > MOST_CLUTTER * peak) return false;

  let peakKept = 0;
  for (let at = 0; at < levels.length; at++) {
    const sum = clamp(place[at]! + levels[at]!, 0, 1);
    peakKept = Math.max(peakKept, Math.abs(sum - place[at]!));
    place[at] = sum;
  }
  if (peakKept < LEAST_PEAK_KEPT * peak) return false;
  rows.forEach((row, index) => row.set(place.subarray(index * width, (index + 1) * width)));
  return true;
}

export function pastedTargets(transforms: readonly Transform[]): number {
  return sumOf(transforms, (transform) => (transform.kind === "paste" ? transform.targets : 0));
}

/** Changes C×H×W `into` clear of the boxes in `shown`, and returns the pasted targets. */
export function paste(
  donors: Donors,
  transforms: readonly Transform[],
  window: Size,
  shown: readonly Box[],
  random: Random,
  into: Float32Array,
): { box: Box; label: number }[] {
  const draw = (choices: Donors["targets"], most: number) =>
    Array.from({ length: random.below(most + 1) }, () => atWeight(choices, random.next()) ?? []).flat();
  const cuttings = transforms.flatMap((transform) =>
    transform.kind === "paste"
      ? [...draw(donors.targets, transform.targets), ...draw(donors.spots, transform.distractors)]
      : [],
  );

  const taken = [...shown];
  return cuttings.flatMap((cutting) => {
    const isDisguised = cutting.isLabelledDistractor && random.chance(DISGUISED);
    const model = isDisguised ? donors.targets[random.below(donors.targets.length)] : undefined;
    const matrix = model ? disguise(cutting.box, model.box, random) : drawMatrix(transforms, random);
    const patch = cut(cutting, matrix, model ? logUniform(DISGUISE_GAIN, random) : 1, window);
    for (let attempt = 0; patch && attempt < ATTEMPTS; attempt++) {
      const left = random.below(window.width - patch.width + 1);
      const top = random.below(window.height - patch.height + 1);
      const place: Box = [left, top, left + patch.width, top + patch.height];
      if (taken.some((box) => touches(box, place)) || !tryToAdd(patch, left, top, window, into)) continue;
      taken.push(place);
      const [x1, y1, x2, y2] = patch.box;
      const { label } = cutting;
      return label === undefined ? [] : { box: [left + x1, top + y1, left + x2, top + y2] as const, label };
    }
    return [];
  });
}
