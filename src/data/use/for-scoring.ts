/** Which images a model is scored on: what it never trained on, and all of that. */
import { UserError } from "../../base/errors.js";
import { groupBy, spread } from "../../base/lists.js";
import { classesOf } from "../classes.js";
import type { DataPaths, OpenOptions, Split } from "../dataset.js";
import type { Entry } from "../formats/reading.js";
import { canonicalSplit, type LabelSet } from "../label-set.js";
import { warnOfSharedFiles, warnOfSharedScenes } from "../leaks.js";
import { sideFinder, type Side, type TrainingRecord } from "../record.js";
import { describeScope } from "../scope.js";
import { assembleAll, readSources, review, tally, unlabelledIn, type Source } from "./sources.js";

/** Enough of a train split to tell whether a model trained on it. */
const TRAINING_IMAGES_PROBED = 50;
const UNRECORDED = "the model does not record what it trained on, so this may include its training images";
const SAME_VIDEO = "the model trained on other frames of the same video, so scores will flatter";

export interface ScoredSplit extends Split {
  /** The names of the files that nobody labelled. Another detector's results may speak of them. */
  readonly unlabelled: readonly string[];
}

export interface ScoringOptions extends OpenOptions {
  /** Whether it is a model that is scored, which should have a `record`. */
  readonly isModel?: boolean;
}

/** The split of one set that is meant by `split`, or `all`. */
function splitMeant(set: LabelSet, split: string | undefined, isJoined: boolean): string {
  if (split === undefined) return set.has("val") ? "val" : "all";
  // Footage that names no splits joins whichever is asked of the other sets.
  const joinsWhole = isJoined && set.isUnsplit && split !== "train" && split !== "val";
  return joinsWhole || split === set.splitOfPath ? "all" : split;
}

/** Adds to the set's caveats whatever still makes a score on `entries` flatter, though none was trained on. */
async function warnOfLikeness(set: LabelSet, name: string, entries: readonly Entry[], record?: TrainingRecord) {
  const sideOf = sideFinder(record);
  const isOn = (side: Side) => (entry: Entry) => sideOf(set.contentOf(entry)) === side;
  const ownTrain = name === "all" ? [] : (set.splits.get("train") ?? []);
  const probes = spread(ownTrain, TRAINING_IMAGES_PROBED);
  await set.identify(record ? probes : []);
  // What the set's own train split shares with these matters only to a model that may have trained on it.
  const mayHaveTrained = !record || probes.some(isOn("train"));
  if (!mayHaveTrained) set.caveats.length = 0;
  const trained = mayHaveTrained && ownTrain.length > 0 ? ownTrain : set.entries.filter(isOn("train"));

  // The run's own val was examined beside all that it trained on, which may not be here.
  const others = entries.filter((entry) => !isOn("val")(entry));
  if (others.length < entries.length) set.caveats.push(...record!.caveats);
  const compared = new Map([
    ["train", trained],
    [name === "all" ? "the rest" : name, others],
  ]);
  warnOfSharedScenes(compared, set.heldOut, set.reading);
  if (!record) await warnOfSharedFiles(compared, set.reading);
  if (others.some((entry) => sideOf({ digest: set.contentOf(entry).digest }) === "train")) set.caveats.push(SAME_VIDEO);
}

/** The entries of one set that `split` asks for, less those that the model has seen. */
async function chooseScored(source: Source, split: string | undefined, isJoined: boolean, record?: TrainingRecord) {
  const { set, leftOut } = source;
  const name = splitMeant(set, split, isJoined);
  const findSide = sideFinder(record);
  const sideOf = (entry: Entry) => findSide(set.contentOf(entry));
  if (record) await set.identify(name !== "all" && set.has("val") ? (set.splits.get(name) ?? []) : set.entries);
  if (name !== "all") set.holdOut(sideOf);

  const asked = name === "all" ? set.entries : (set.splits.get(name) ?? []);
  const isAsked = new Set(asked);
  leftOut.split = set.entries.filter((entry) => !isAsked.has(entry));
  leftOut.unlabelled = unlabelledIn(set, name, asked);
  const sides = groupBy(asked, sideOf);
  const [trained = [], gap = []] = [sides.get("train"), sides.get("gap")];
  // Whoever asks for train by name wants to see how well it was fitted.
  if (split === "train") {
    const caveat = `the model trained on ${trained.length} of these ${asked.length} images, which flatters its score`;
    if (trained.length > 0) set.caveats.push(caveat);
    return { ...source, name, entries: asked };
  }
  Object.assign(leftOut, { trained, gap });
  const entries = [...(sides.get("val") ?? []), ...(sides.get(undefined) ?? [])];
  await warnOfLikeness(set, name, entries, record);
  return { ...source, name, entries };
}

/**
 * The split that is asked for; by default each set's val, or all of one that names none.
 * What `options.record` says the model trained on is left out. Labels index `classes`, or else the data's own.
 */
export async function openForScoring(
  paths: DataPaths,
  split: string | undefined,
  classes?: readonly string[],
  options: ScoringOptions = {},
): Promise<ScoredSplit> {
  const asked = split === undefined ? undefined : canonicalSplit(split);
  const { record, isModel } = options;
  const sources = await readSources(paths, { ...options, classes, splits: asked === undefined ? undefined : [asked] });
  const parts = [];
  for (const source of sources) parts.push(await chooseScored(source, asked, sources.length > 1, record));

  const drafts = sources.flatMap(({ set }) =>
    set.labels.drafts.filter(({ entries }) => entries.some(({ boxes }) => boxes.length > 0)),
  );
  const joined = await assembleAll(parts, classes ?? (parts.length > 1 ? classesOf(drafts, options.map) : undefined));
  const reviews = parts.map((part) => review(part, part.name === "all" ? undefined : [part.name]));
  const notes = [...new Set([...reviews, joined].flatMap((own) => own?.notes ?? []))];
  const doubt = record ? record.doubt : isModel ? UNRECORDED : undefined;
  const caveats = [...new Set(reviews.flatMap((own) => own.caveats)), ...(doubt ? [doubt] : [])];
  const scope = { leftOut: await tally(sources), caveats };
  const named = [paths].flat().join(" and ");
  const exists =
    asked === undefined || asked === "all" || parts.some(({ set }) => set.has(asked) || asked === set.splitOfPath);
  if (!joined || !exists) {
    const isSeen = sources.some(({ leftOut }) => leftOut.trained?.length);
    const message = isSeen
      ? `the model trained on all that there is to score in ${named}`
      : `${named} has no "${split ?? "val"}" split`;
    throw new UserError(
      message,
      (isSeen ? describeScope(scope) : [...notes, "`suavc data` shows its splits."]).join(" "),
    );
  }

  const unlabelled = sources.flatMap(({ set, prefix }) =>
    set.unlabelled.map(({ file }) => prefix + set.reading.nameOf(file)),
  );
  return { ...joined, ...scope, notes, unlabelled: [...new Set(unlabelled)] };
}
