/** Which images a run trains on, and which it is scored on. None is both, nor was trained on by a run before it. */
import { groupBy } from "../../base/lists.js";
import type { DataPaths, OpenOptions, Split } from "../dataset.js";
import type { LabelSet } from "../label-set.js";
import { warnOfSharedScenes } from "../leaks.js";
import { joinRecords, listPictures, sideFinder, type Side, type TrainingRecord } from "../record.js";
import type { Scope } from "../scope.js";
import { assembleAll, readSources, review, tally, unlabelledIn } from "./sources.js";

export interface TrainingSplits extends Scope {
  readonly train?: Split;
  readonly val?: Split;
  readonly notes: readonly string[];
  /** Of a model that trains on these. */
  readonly record: TrainingRecord;
  /** Of each image's file, by its name. */
  readonly digests: ReadonlyMap<string, string>;
}

function recordOfSet(set: LabelSet): Pick<TrainingRecord, Side> {
  const on = (side: Side) => listPictures((set.splits.get(side) ?? []).map(set.contentOf));
  return { train: on("train"), val: on("val"), gap: set.heldOut ? on("gap") : [] };
}

/** Each set gives its own val, or has one held out. `options.record` is of the run that this one starts from. */
export async function openForTraining(paths: DataPaths, options: OpenOptions): Promise<TrainingSplits> {
  const { record: earlier, unlabelled, map, camera } = options;
  const splits = ["train", "val"];
  // What an earlier run was told of unlabelled frames is not assumed again.
  const sources = await readSources(paths, { ...options, splits, record: undefined });
  const sets = sources.map(({ set }) => set);
  for (const set of sets.length > 1 ? sets : []) {
    const name = set.splitOfPath;
    if (name === "val" || name === "test") set.divide({ [name]: set.entries, train: [] });
  }
  const hasWholeVal = sets.some((set) => set.splitOfPath === "val");
  const earlierSideOf = sideFinder(earlier);
  for (const set of sets) {
    await set.identify(splits.flatMap((name) => set.splits.get(name) ?? []));
    if (!(hasWholeVal && set.splitOfPath === "train")) set.holdOut((entry) => earlierSideOf(set.contentOf(entry)));
  }

  // The record has the last word, so that copies of a picture share a side, and it gives the same split ever after.
  const sides = joinRecords([earlier && { ...earlier, val: [] }, ...sets.map(recordOfSet)]);
  const sideOf = sideFinder(sides);
  for (const { set, leftOut } of sources) {
    const shared = (set.heldOut ? ["train", "val", "gap"] : ["val"]).flatMap((name) => set.splits.get(name) ?? []);
    const sorted = groupBy(shared, (entry) => sideOf(set.contentOf(entry)));
    const [train = [], val = [], gap = []] = [sorted.get("train"), sorted.get("val"), sorted.get("gap")];
    set.divide(set.heldOut ? { train, val, gap } : { val });
    Object.assign(leftOut, {
      repeated: [],
      trained: set.heldOut ? [] : train,
      unlabelled: unlabelledIn(set, "val", val),
    });
    warnOfSharedScenes(new Map([...set.splits].filter(([name]) => splits.includes(name))), set.heldOut, set.reading);
  }

  const open = (name: string) => assembleAll(sources.map((source) => ({ ...source, name })));
  const [train, val] = [await open("train"), await open("val")];
  const reviews = sources.map((source) => review(source, splits));
  const held = sets.flatMap((set) => (set.splits.get("val") ?? []).map(set.contentOf));
  const inherited = held.some((content) => earlierSideOf(content) === "val") ? earlier!.caveats : [];
  const caveats = [...new Set([...inherited, ...reviews.flatMap((own) => own.caveats)])];
  const scope = { leftOut: await tally(sources), caveats };
  // A single clip of birds has no drone to show that birds are background.
  const distractors = train?.images.flatMap((image) => image.distractors ?? []) ?? [];
  const background = Object.fromEntries(distractors.map((distractor) => [distractor.class, "background"]));
  return {
    train,
    val: val && { ...val, ...scope },
    ...scope,
    notes: [...new Set([...reviews, train, val].flatMap((own) => own?.notes ?? []))],
    record: { ...sides, caveats, doubt: earlier?.doubt, unlabelled, camera, map: { ...background, ...map } },
    digests: new Map(
      sources.flatMap(({ set, prefix }) =>
        [...set.digests].map(([file, digest]) => [prefix + set.reading.nameOf(file), digest]),
      ),
    ),
  };
}
