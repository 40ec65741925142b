/** A labelled data set, whatever format it came in. */
import type { VideoIndex } from "../media/video-index.js";
import type { Box } from "../vision/box.js";
import type { TrainingRecord } from "./record.js";
import type { Scope } from "./scope.js";

/** One data set, or several to join. */
export type DataPaths = string | readonly string[];

export interface LabelledBox {
  readonly box: Box;
  /** An index into the split's `classes`. */
  readonly label: number;
  /** A crowd is neither learned nor held against the detector. */
  readonly crowd: boolean;
}

/** A video file. All its labelled frames share one of these. */
export interface Clip extends VideoIndex {
  /** From the data set's root. */
  readonly name: string;
}

export interface LabelledImage {
  /** For scoring COCO results: the label file's id, or else the file's name without its ending. */
  readonly id: number | string;
  /** From the data set's root, with forward slashes. A video's frame is `clip.mp4#12`. */
  readonly name: string;
  /** The image file, or the video. `labelled-frame.ts` reads either. */
  readonly path: string;
  /** For a video's frame: the video, and its number there, from 0. */
  readonly clip?: Clip;
  readonly frame?: number;
  readonly width: number;
  readonly height: number;
  readonly boxes: readonly LabelledBox[];
  /** Labelled things that are no target, such as birds. They are background, and make hard negatives. */
  readonly distractors?: readonly { readonly box: Box; readonly class: string }[];
  /** The camera's view or the kind of background, where the labels name it. */
  readonly scene?: string;
}

/** The boxes to learn and to find: all but crowds. */
export const targetsOf = ({ boxes }: Pick<LabelledImage, "boxes">) => boxes.filter(({ crowd }) => !crowd);

export interface Split extends Scope {
  readonly name: string;
  /** The label file, for messages. */
  readonly source: string;
  readonly classes: readonly string[];
  /** The label file's id for each class; `undefined` for a class that the file lacks. */
  readonly categoryIds: readonly (number | string | undefined)[];
  /** Whether the labels have one class, and do not name it. */
  readonly nameless?: boolean;
  readonly images: readonly LabelledImage[];
  /** Made by `suavc synth`. */
  readonly synthetic: boolean;
  /** What the user should know about how it was read, with a line for each kind of warning. */
  readonly notes: readonly string[];
  /** SHA-256 of the images' names and boxes. Their order, letter case and the detector's classes do not count. */
  readonly labelsDigest: string;
}

export interface Problem {
  /** The same words for every problem of its kind, such as `box with no area`. */
  readonly kind: string;
  /** An error stops training and scoring. */
  readonly severity: "error" | "warning";
  /** From the data set's root. */
  readonly file: string;
  /** From 1; null when the file as a whole is meant. */
  readonly line: number | null;
  readonly message: string;
  readonly hint?: string;
}

export interface Dataset {
  /** As it was given. */
  readonly path: string;
  /** The folder that names are relative to. */
  readonly root: string;
  readonly format: string;
  /** Those of `train`, `val` and `test` that it has, and `gap` for the frames that keep one clip's parts apart. */
  readonly splits: Readonly<Record<string, Split>>;
  /** Whether suavc chose the val split. */
  readonly heldOut: boolean;
  /** Counted for the formats that have a label file an image. */
  readonly labelFiles: { readonly empty: number; readonly missing: number };
  /** How many frames are in no split because nobody labelled them. */
  readonly unlabelled: number;
  readonly problems: readonly Problem[];
  readonly notes: readonly string[];
}

export interface ReadOptions {
  /** Whether frames that nobody labelled are left out, as by default, or taken as empty sky. */
  readonly unlabelled?: "skip" | "empty";
  /** From a class of the data's to one of the detector's, `ignore` or `background`. */
  readonly map?: Readonly<Record<string, string>>;
  /** Which to read, of a data set that has both. */
  readonly camera?: "infrared" | "visible" | "both";
  /** The labels' format, where two would fit. */
  readonly format?: string;
  /** Keeps both of two equal boxes, as pycocotools does. */
  readonly keepsDuplicates?: boolean;
  /** Told of slow work, such as counting a video's frames. */
  readonly log?: (line: string) => void;
}

export interface OpenOptions extends ReadOptions {
  /** With these, labels index this list. */
  readonly classes?: readonly string[];
  /** Only these splits are opened, and only their problems are listed. By default, all. */
  readonly splits?: readonly string[];
  /** Of the model that will be scored or trained further. */
  readonly record?: TrainingRecord;
}

/** Just those of some options or flags. */
export function readOptionsOf({ unlabelled, map, camera, format }: ReadOptions) {
  return { unlabelled, map, camera, format };
}
