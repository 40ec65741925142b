/** Which images a model is scored on: what it never trained on, and all of that. */
import { UserError } from "../../base/errors.js";
import { groupBy, spread } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import { classesOf } from "../classes.js";
import type { DataPaths, OpenOptions, Split } from "../dataset.js";
import type { Entry } from "../formats/reading.js";
import { canonicalSplit } from "../label-set.js";
import { warnOfSharedFiles, warnOfSharedScenes } from "../leaks.js";
import { sideFinder } from "../record.js";
import { describeScope } from "../scope.js";
import { assembleAll, readSources, review, tally, unlabelledIn, type Source } from "./sources.js";

/** Enough of a train split to tell whether a model trained on it. */
const TRAINING_IMAGES_PROBED = 50;
const UNRECORDED = "the model does not record what it trained on, so this may include its training images";
const SAME_VIDEO = "the model trained on other frames of the same video, so scores will flatter";

export interface LabelledVideo {
  readonly name: string;
  readonly path: string;
  /** For each labelled frame's number, its index in the split's `images`. */
  readonly frames: ReadonlyMap<number, number>;
}

export interface ScoredSplit extends Split {
  readonly videos: readonly LabelledVideo[];
  /** The names of the files that nobody labelled. Another detector's results may speak of them. */
  readonly unlabelled: readonly string[];
}

export interface ScoringOptions extends OpenOptions {
  /** Whether it is a model that is scored, which should have a `record`. */
  readonly isModel?: boolean;
}

/** The entries of one set that `split` asks for, less those that the model has seen. */
async function chooseScored(source: Source, split: string | undefined, isJoined: boolean, options: ScoringOptions) {
  const { set, leftOut } = source;
  const { record } = options;
  const sideOfContent = sideFinder(record);
  const sideOf = (entry: Entry) => record && sideOfContent(set.contentOf(entry));
  const identify = (entries: readonly Entry[]) => set.identify(record ? entries : []);

  // Footage that names no splits joins whichever is asked of the other sets.
  const joinsWhole = isJoined && set.isUnsplit && split !== "train" && split !== "val";
  const isWhole = split === undefined ? !set.has("val") : split === set.splitOfPath || joinsWhole;
  const name = isWhole ? "all" : (split ?? "val");
  if (name !== "all") {
    await identify(set.has("val") ? [] : (set.splits.get("train") ?? []));
    set.holdOut(sideOf);
  }
  const asked = name === "all" ? set.entries : (set.splits.get(name) ?? []);
  const isAsked = new Set(asked);
  await identify(asked);
  const sides = groupBy(asked, sideOf);
  const [trained = [], gap = []] = [sides.get("train"), sides.get("gap")];
  // Whoever asks for train by name wants to see how well it was fitted.
  const isSeen = new Set(split === "train" ? [] : [...trained, ...gap]);
  const entries = asked.filter((entry) => !isSeen.has(entry));
  const others = set.entries.filter((entry) => !isAsked.has(entry));
  const unlabelled = unlabelledIn(set, name, asked);
  Object.assign(leftOut, { split: others, unlabelled }, isSeen.size > 0 && { trained, gap });

  const ownTrain = name === "train" || name === "all" ? [] : (set.splits.get("train") ?? []);
  const probes = spread(ownTrain, TRAINING_IMAGES_PROBED);
  await identify(probes);
  const trainedOnOwn = !record || probes.some((entry) => sideOf(entry) === "train");
  const fresh = entries.filter((entry) => sideOf(entry) !== "val");
  const compared = new Map([
    [
      "train",
      trainedOnOwn && ownTrain.length > 0 ? ownTrain : [...isSeen].filter((entry) => sideOf(entry) === "train"),
    ],
    [name === "all" || name === "train" ? "the rest" : name, split === "train" ? [] : fresh],
  ]);
  warnOfSharedScenes(compared, set.heldOut, set.reading);
  if (!record) await warnOfSharedFiles(compared, set.reading);

  if (!trainedOnOwn) set.caveats.length = 0;
  if (fresh.length < entries.length) set.caveats.push(...record!.caveats);
  if (split === "train" && trained.length > 0)
    set.caveats.push(
      `the model trained on ${trained.length} of these ${asked.length} images, which flatters its score`,
    );
  else if (record && fresh.some((entry) => sideOfContent({ digest: set.contentOf(entry).digest }) === "train"))
    set.caveats.push(SAME_VIDEO);
  const doubt = record ? record.doubt : options.isModel ? UNRECORDED : undefined;
  if (doubt) set.caveats.push(doubt);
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
  const sources = await readSources(paths, {
    ...options,
    classes,
    splits: asked === undefined ? undefined : [asked],
  });
  const parts = [];
  for (const source of sources) parts.push(await chooseScored(source, asked, sources.length > 1, options));

  const drafts = sources.flatMap(({ set }) =>
    set.labels.drafts.filter(({ entries }) => entries.some(({ boxes }) => boxes.length > 0)),
  );
  const joined = await assembleAll(parts, classes ?? (parts.length > 1 ? classesOf(drafts, options.map) : undefined));
  const reviews = parts.map((part) => review(part, part.name === "all" ? undefined : [part.name]));
  const notes = [...new Set([...reviews, joined].flatMap((own) => own?.notes ?? []))];
  const scope = { leftOut: tally(sources), caveats: [...new Set(reviews.flatMap(({ caveats }) => caveats))] };
  const named = [paths].flat().join(" and ");
  const exists =
    asked === undefined || asked === "all" || parts.some(({ set }) => set.has(asked) || asked === set.splitOfPath);
  if (!joined || !exists) {
    const isSeen = sources.some(({ leftOut }) => leftOut.trained?.length);
    if (isSeen)
      throw new UserError(
        `the model trained on all that there is to score in ${named}`,
        describeScope(scope).join(" "),
      );
    throw new UserError(
      `${named} has no "${split ?? "val"}" split`,
      [...notes, "`suavc data` shows its splits."].join(" "),
    );
  }

  const indexOf = new Map(joined.images.map(({ name }, index) => [name, index]));
  const videos = parts.flatMap(({ set, prefix, entries }) =>
    [
      ...groupBy(
        entries.filter(({ file }) => isVideo(file)),
        ({ file }) => file,
      ),
    ].map(([path, own]) => {
      const name = prefix + set.reading.nameOf(path);
      return { name, path, frames: new Map(own.map(({ frame }) => [frame!, indexOf.get(`${name}#${frame}`)!])) };
    }),
  );
  const unlabelled = sources.flatMap(({ set, prefix }) =>
    set.unlabelled.map(({ file }) => prefix + set.reading.nameOf(file)),
  );
  return { ...joined, ...scope, notes, videos, unlabelled: [...new Set(unlabelled)] };
}
