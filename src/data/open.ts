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
import type { Draft, Entry, Reading } from "./formats/reading.js";
import { isYaml } from "./formats/yolo-layout.js";
import { holdOut } from "./hold-out.js";
import { SAME_PICTURE, warnOfSharedClips, warnOfSharedFiles, warnOfSharedOriginals } from "./leaks.js";
import { splitCalled, splitOfFolders } from "./names.js";
import { refuseErrors, summariseWarnings } from "./problems.js";
import { findUnlabelled } from "./unlabelled.js";

export { refuseErrors };

export interface OpenOptions extends ReadOptions {
  /** With these, labels index this list, and a box of any other class is an error. */
  readonly classes?: readonly string[];
  /** Only these splits are opened, and only their problems are listed. By default, all. */
  readonly splits?: readonly string[];
}

type Labels = Awaited<ReturnType<typeof readLabels>>;

interface Partition {
  readonly entries: ReadonlyMap<string, readonly Entry[]>;
  readonly heldOut: boolean;
}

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

function partition(labels: Labels): Partition {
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
  entries.set(
    "train",
    train.filter((entry) => !taken.has(entry)),
  );
  entries.set("val", [...held.val]);
  if (held.gap.length > 0) entries.set("gap", [...held.gap]);
  return { entries, heldOut: true };
}

async function warnOfLeaks({ entries, heldOut }: Partition, reading: Reading): Promise<void> {
  const sides = (names: string[]) =>
    names.flatMap((split) => entries.get(split)?.map((entry) => ({ ...entry, split })) ?? []);
  const all = sides(["train", "val", "test"]);
  warnOfSharedClips(heldOut ? sides(["train", "test"]) : all, reading);
  warnOfSharedOriginals(all, reading);
  await warnOfSharedFiles(all, reading);
}

/** The label file, by the kind of path that the user gave, and the split where it holds more than one. */
function sourceOf(path: string, split: string, drafts: readonly Draft[], isWhole: boolean): string {
  const [only, another] = drafts;
  const file = !only || another ? path : isAbsolute(path) ? only.source : relative(".", only.source) || ".";
  return isWhole ? file : `${file} (${split})`;
}

async function openParts(path: string, labels: Labels, parts: Partition, options: OpenOptions): Promise<Dataset> {
  const { format, reading } = labels;
  const order = ["train", "val", "test", ...parts.entries.keys()];
  const names = [...new Set(order)].filter(
    (name) => parts.entries.has(name) && (options.splits?.includes(name) ?? true),
  );
  const opened: Split[] = [];
  for (const name of names) {
    const own = new Set(parts.entries.get(name));
    const used = labels.drafts.filter(({ entries }) => entries.some((entry) => own.has(entry)));
    const drafts = used.map((draft) => ({ ...draft, entries: draft.entries.filter((entry) => own.has(entry)) }));
    const source = sourceOf(path, name, used, used[0]!.entries.length === own.size);
    opened.push({ name, source, ...(await assemble(drafts, format, reading, options.classes)) });
  }
  if (parts.entries.size === 0 && !reading.problems.hasErrors()) {
    reading.problems.error(
      "no images",
      { file: labels.drafts[0]?.source ?? reading.root },
      "it has no labelled images",
      labels.drafts.some(({ entries }) => entries.length > 0)
        ? "If its frames show no target, pass --unlabelled empty."
        : undefined,
    );
  }

  // A val split that was cut from train shares its label files, and so their faults.
  const problems = reading.problems.list(options.splits && [...options.splits, ...(parts.heldOut ? ["train"] : [])]);
  const warnings = summariseWarnings(problems);
  const splits = opened.map(
    (split) => [split.name, { ...split, notes: [...reading.notes, ...split.notes, ...warnings] }] as const,
  );
  return {
    path,
    root: reading.root,
    format: format.name,
    splits: Object.fromEntries(splits),
    heldOut: parts.heldOut,
    labelFiles: reading.labelFiles,
    problems,
    notes: [...new Set([...reading.notes, ...opened.flatMap(({ notes }) => notes)])],
  };
}

async function openAll(path: string, labels: Labels, options: OpenOptions): Promise<Dataset> {
  const parts = partition(labels);
  await warnOfLeaks(parts, labels.reading);
  return openParts(path, labels, parts, options);
}

/** Reads a data set once. What is broken is left out and listed in `problems`: call `refuseErrors` before use. */
export async function openDataset(dataPath: string, options: OpenOptions = {}): Promise<Dataset> {
  const chosen = { ...options, splits: options.splits?.map(canonical) };
  return openAll(dataPath, await readLabels(dataPath, chosen), chosen);
}

async function openOne(dataPath: string, labels: Labels, split: string, options: OpenOptions, isWhole: boolean) {
  const whole = () => ({ entries: groupBy(usableEntries(labels), () => splitNameOf(dataPath)), heldOut: false });
  const dataset = await (isWhole
    ? openParts(dataPath, labels, whole(), { classes: options.classes })
    : openAll(dataPath, labels, options));
  refuseErrors(dataset);
  const [found] = Object.values(dataset.splits);
  if (found) return found;
  throw new UserError(
    `${dataPath} has no "${split}" split`,
    [...dataset.notes, "`suavc data` shows its splits."].join(" "),
  );
}

/** Refuses a split that has errors. A COCO file given by its path is opened whole, whatever `split` says. */
export async function openSplit(
  dataPath: string,
  split: string,
  classes?: readonly string[],
  options: ReadOptions = {},
): Promise<Split> {
  const chosen = { ...options, classes, splits: [canonical(split)] };
  const labels = await readLabels(dataPath, chosen);
  return openOne(dataPath, labels, split, chosen, labels.isOneCocoFile);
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
  const chosen = { ...options, classes, splits: [canonical(split ?? "val")], playsVideos: true };
  const labels = await readLabels(dataPath, chosen);
  const { drafts, reading, isOneCocoFile } = labels;
  const entries = drafts.flatMap((draft) => draft.entries);
  const isLooseFootage = entries.length > 0 && entries.every(({ file, split }) => isVideo(file) && !split);
  const isUnsplit = split === undefined && isLooseFootage && !isOneCocoFile;
  const opened = await openOne(dataPath, labels, split ?? "val", chosen, isUnsplit || isOneCocoFile);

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
