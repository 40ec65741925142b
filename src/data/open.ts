/** Opens a data set by its path, as it is. `use/` chooses what of it a model trains or is scored on. */
import { UserError } from "../base/errors.js";
import { isVideo } from "../media/video.js";
import type { Dataset, OpenOptions, ReadOptions, Split } from "./dataset.js";
import { splitNameOf } from "./formats/coco-layout.js";
import { canonicalSplit, LabelSet } from "./label-set.js";
import { warnOfSharedFiles, warnOfSharedScenes } from "./leaks.js";
import { refuseErrors, summariseWarnings } from "./problems.js";

async function datasetOf(set: LabelSet, parts: LabelSet["splits"], splits?: readonly string[]): Promise<Dataset> {
  const { path, reading, heldOut } = set;
  const wanted = splits?.map(canonicalSplit);
  const opened: Split[] = [];
  for (const name of new Set(["train", "val", "test", ...parts.keys()])) {
    if (parts.has(name) && (wanted?.includes(name) ?? true)) opened.push(await set.assemble(name, parts.get(name)!));
  }
  const problems = set.problems(wanted);
  const shared = [...reading.notes, ...set.caveats.map((caveat) => `Warning: ${caveat}`)];
  const withNotes = (split: Split) => ({
    ...split,
    notes: [...shared, ...split.notes, ...summariseWarnings(problems)],
  });
  return {
    path,
    root: reading.root,
    format: set.labels.format.name,
    splits: Object.fromEntries(opened.map((split) => [split.name, withNotes(split)])),
    heldOut: heldOut && parts.has("val"),
    labelFiles: reading.labelFiles,
    unlabelled: set.unlabelled.length,
    problems,
    notes: [...new Set([...shared, ...opened.flatMap(({ notes }) => notes)])],
  };
}

async function splitAndOpen(set: LabelSet, options: OpenOptions): Promise<Dataset> {
  for (const { at, file } of set.unlabelled) {
    if (at.file === file && !isVideo(file)) set.reading.problems.warn("missing label file", at, "it is left out");
  }
  set.holdOut();
  const compared = new Map([...set.splits].filter(([name]) => ["train", "val", "test"].includes(name)));
  warnOfSharedScenes(compared, set.heldOut, set.reading);
  await warnOfSharedFiles(compared, set.reading);
  return datasetOf(set, set.splits, options.splits);
}

/** Reads a data set once. What is broken is left out and listed in `problems`. */
export async function openDataset(path: string, options: OpenOptions = {}): Promise<Dataset> {
  return splitAndOpen(await LabelSet.read(path, options), options);
}

/** Refuses a split that has errors. A COCO file given by its path is opened whole, whatever `split` says. */
export async function openSplit(path: string, split: string, classes?: readonly string[], options: ReadOptions = {}) {
  const chosen = { ...options, classes, splits: [split] };
  const set = await LabelSet.read(path, chosen);
  const dataset = await (set.labels.isOneCocoFile && set.splits.size > 0
    ? datasetOf(set, new Map([[splitNameOf(path), set.entries]]))
    : splitAndOpen(set, chosen));
  refuseErrors(dataset);
  const [found] = Object.values(dataset.splits);
  if (found) return found;
  throw new UserError(
    `${path} has no "${split}" split`,
    [...dataset.notes, "`suavc data` shows its splits."].join(" "),
  );
}

/** Tells the user how a split was read. */
export function announce({ notes, source, synthetic }: Split, log: (line: string) => void): void {
  notes.forEach((note) => log(note));
  if (synthetic) log(`note: ${source} is SYNTHETIC data`);
}
