/** Opens a data set by its path: a folder, or the file that describes it. */
import { isAbsolute, relative } from "node:path";
import { UserError } from "../base/errors.js";
import { counted, groupBy } from "../base/lists.js";
import { isImage } from "../media/images.js";
import { isVideo } from "../media/video.js";
import { assemble } from "./assemble.js";
import type { Dataset, ReadOptions, Split } from "./dataset.js";
import { splitNameOf } from "./formats/coco-layout.js";
import { readLabels } from "./formats/index.js";
import type { Draft, Entry } from "./formats/reading.js";
import { isYaml } from "./formats/yolo-layout.js";
import { holdOut } from "./hold-out.js";
import { SAME_PICTURE, warnOfLeaks } from "./leaks.js";
import { splitCalled, splitOfFolders } from "./names.js";
import { refuseErrors, summariseWarnings } from "./problems.js";
import { findUnlabelled } from "./unlabelled.js";

export interface OpenOptions extends ReadOptions {
  /** With these, labels index this list, and a box of any other class is an error. */
  readonly classes?: readonly string[];
  /** Only these splits are opened, and only their problems are listed. By default, all. */
  readonly splits?: readonly string[];
}

type Labels = Awaited<ReturnType<typeof readLabels>>;

const canonical = (split: string) => splitCalled(split) ?? split;

function usableEntries({ drafts, reading }: Labels): Entry[] {
  const entries = drafts.flatMap((draft) => draft.entries);
  const unlabelled = findUnlabelled(entries, reading);
  return entries.filter((entry) => !unlabelled.has(entry));
}

/** Many a data.yaml names its training folder as val too, because some val must be named. */
function isCopyOf(val: readonly Entry[], train: readonly Entry[]): boolean {
  const keyOf = ({ file, frame }: Entry) => `${frame} ${file}`;
  const inTrain = new Set(val.length === train.length ? train.map(keyOf) : []);
  return val.every((entry) => inTrain.has(keyOf(entry)));
}

/** Whoever made a val folder expects it to be used. */
function warnOfUnusedVal({ drafts, reading }: Labels): void {
  const used = new Set(drafts.flatMap(({ entries }) => entries.map(({ file }) => file)));
  const unused = reading.folders
    .walk(reading.root)
    .filter((file) => (isImage(file) || isVideo(file)) && !used.has(file))
    .filter((file) => splitOfFolders(reading.nameOf(file)) === "val");
  if (unused.length === 0) return;
  const message = `the labels that were read do not name ${counted(unused.length, "file")} such as this, so val is cut from train`;
  reading.problems.warn("val folder not used", { file: unused[0]! }, message);
}

function partition(labels: Labels) {
  const { reading } = labels;
  const { problems, notes } = reading;
  const given = groupBy(usableEntries(labels), ({ split }) => split);
  const [loose, broken] = [given.get(undefined), problems.splitsWithErrors()];
  const entries = new Map([...given].flatMap(([split, own]) => (split === undefined ? [] : [[split, own] as const])));
  if (loose && entries.has("train")) {
    const message = `${counted(loose.length, "image")} such as this are in no split, and are left out`;
    problems.warn("images in no split", { file: loose[0]!.file }, message);
  } else if (loose) entries.set("train", loose);

  const [train, val] = [entries.get("train"), entries.get("val")];
  if (train && val && isCopyOf(val, train)) {
    problems.warn(SAME_PICTURE, { file: val[0]!.file }, "val is all of train, so it does not count");
    entries.delete("val");
  }
  if (!train || entries.has("val") || broken.has("val")) return { entries, heldOut: false };

  if (!reading.loneFile || labels.format.manifests?.(reading).some(isYaml)) warnOfUnusedVal(labels);
  const held = holdOut(train, (file) => reading.nameOf(file));
  notes.push(held.note);
  if (held.val.length === 0) return { entries, heldOut: false };
  if (labels.isOneCocoFile) notes.push("`suavc eval` on this label file scores all of it, training images included.");
  const taken = new Set([...held.val, ...held.gap]);
  const kept = train.filter((entry) => !taken.has(entry));
  entries.set("train", kept);
  entries.set("val", held.val);
  if (held.gap.length > 0) entries.set("gap", held.gap);
  return { entries, heldOut: true };
}

/** The label file, by the kind of path that the user gave, and the split where it holds more than one. */
function sourceOf(path: string, split: string, drafts: readonly Draft[], isWhole: boolean): string {
  const [only, another] = drafts;
  const file = !only || another ? path : isAbsolute(path) ? only.source : relative(".", only.source) || ".";
  return isWhole ? file : `${file} (${split})`;
}

/** With `isWhole`, all the images make one split, named as the file is. */
async function openParts(path: string, labels: Labels, options: OpenOptions, isWhole = false): Promise<Dataset> {
  const { format, reading } = labels;
  const parts = isWhole
    ? { entries: groupBy(usableEntries(labels), () => splitNameOf(path)), heldOut: false }
    : partition(labels);
  if (!isWhole) await warnOfLeaks(parts.entries, parts.heldOut, reading);
  const wanted = isWhole ? undefined : options.splits?.map(canonical);
  const order = new Set(["train", "val", "test", ...parts.entries.keys()]);
  const names = [...order].filter((name) => parts.entries.has(name) && (wanted?.includes(name) ?? true));
  const opened: Split[] = [];
  for (const name of names) {
    const own = new Set(parts.entries.get(name));
    const used = labels.drafts.filter(({ entries }) => entries.some((entry) => own.has(entry)));
    const drafts = used.map((draft) => ({ ...draft, entries: draft.entries.filter((entry) => own.has(entry)) }));
    const source = sourceOf(path, name, used, used[0]!.entries.length === own.size);
    opened.push({ name, source, ...(await assemble(drafts, format, reading, options.classes)) });
  }
  if (parts.entries.size === 0 && !reading.problems.hasErrors()) {
    const hasFrames = labels.drafts.some(({ entries }) => entries.length > 0);
    const hint = hasFrames ? "If its frames show no target, pass --unlabelled empty." : undefined;
    const file = labels.drafts[0]?.source ?? reading.root;
    reading.problems.error("no images", { file }, "it has no labelled images", hint);
  }

  // A val split that was cut from train shares its label files, and so their faults.
  const problems = reading.problems.list(wanted && [...wanted, ...(parts.heldOut ? ["train"] : [])]);
  const warnings = summariseWarnings(problems);
  const withNotes = (split: Split) => ({ ...split, notes: [...reading.notes, ...split.notes, ...warnings] });
  return {
    path,
    root: reading.root,
    format: format.name,
    splits: Object.fromEntries(opened.map((split) => [split.name, withNotes(split)])),
    heldOut: parts.heldOut,
    labelFiles: reading.labelFiles,
    problems,
    notes: [...new Set([...reading.notes, ...opened.flatMap(({ notes }) => notes)])],
  };
}

const labelsAt = (path: string, options: OpenOptions) =>
  readLabels(path, { ...options, splits: options.splits?.map(canonical) });

/** Reads a data set once. What is broken is left out and listed in `problems`. */
export async function openDataset(path: string, options: OpenOptions = {}): Promise<Dataset> {
  return openParts(path, await labelsAt(path, options), options);
}

/** The splits that a job uses, unless they have errors, and what to tell the user of them. */
export async function openSplits(path: string, splits: readonly string[], options: OpenOptions) {
  const dataset = await openDataset(path, { ...options, splits });
  refuseErrors(dataset);
  const { train, val } = dataset.splits;
  const notes = [...new Set([...(train?.notes ?? []), ...(val?.notes ?? [])])];
  return { train, val, notes, hint: hintOf(dataset) };
}

const hintOf = ({ notes }: Dataset) => [...notes, "`suavc data` shows its splits."].join(" ");

function onlySplit(dataset: Dataset, name: string): Split {
  refuseErrors(dataset);
  const [found] = Object.values(dataset.splits);
  if (!found) throw new UserError(`${dataset.path} has no "${name}" split`, hintOf(dataset));
  return found;
}

/** Refuses a split that has errors. A COCO file given by its path is opened whole, whatever `split` says. */
export async function openSplit(path: string, split: string, classes?: readonly string[], options: ReadOptions = {}) {
  const chosen = { ...options, classes, splits: [split] };
  const labels = await labelsAt(path, chosen);
  return onlySplit(await openParts(path, labels, chosen, labels.isOneCocoFile), split);
}

/** Tells the user how a split was read. */
export function announce({ notes, source, synthetic }: Split, log: (line: string) => void): void {
  notes.forEach((note) => log(note));
  if (synthetic) log(`note: ${source} is SYNTHETIC data`);
}

export interface LabelledVideo {
  readonly name: string;
  readonly path: string;
  /** For each labelled frame's number, its index in the split's `images`. */
  readonly frames: ReadonlyMap<number, number>;
}

export interface ScoredSplit extends Split {
  readonly videos: readonly LabelledVideo[];
  /** Whether it is all of some videos, of which `train` would hold only a part out. */
  readonly isUnsplit: boolean;
}

/** As `openSplit`, with its videos to play. When no split is asked for it is val, or all of some videos that name no splits. */
export async function openForScoring(
  dataPath: string,
  split: string | undefined,
  classes?: readonly string[],
  options: ReadOptions = {},
): Promise<ScoredSplit> {
  const chosen = { ...options, classes, splits: [split ?? "val"], playsVideos: true };
  const labels = await labelsAt(dataPath, chosen);
  const { drafts, reading, isOneCocoFile } = labels;
  const entries = drafts.flatMap((draft) => draft.entries);
  const isLooseFootage = entries.length > 0 && entries.every(({ file, split }) => isVideo(file) && !split);
  const isUnsplit = split === undefined && isLooseFootage && !isOneCocoFile;
  const opened = onlySplit(await openParts(dataPath, labels, chosen, isUnsplit || isOneCocoFile), split ?? "val");

  const indexOf = new Map(opened.images.map(({ name }, index) => [name, index]));
  const videos = [...groupBy(entries, ({ file }) => file)].flatMap(([path, own]) => {
    const name = reading.nameOf(path);
    const frames = own.flatMap(({ frame }): [number, number][] => {
      const index = isVideo(path) ? indexOf.get(`${name}#${frame}`) : undefined;
      return index === undefined ? [] : [[frame!, index]];
    });
    return frames.length > 0 ? { name, path, frames: new Map(frames) } : [];
  });
  return { ...opened, videos, isUnsplit };
}
