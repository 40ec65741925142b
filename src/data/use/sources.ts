/** The data sets that a job was given, and its account of what it leaves out of them. */
import { counted, groupBy, sum, sumOf } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import type { DataPaths, OpenOptions, Split } from "../dataset.js";
import type { Entry } from "../formats/reading.js";
import { videoOf } from "../formats/videos.js";
import { LabelSet } from "../label-set.js";
import { isLeak } from "../leaks.js";
import { refuseErrors, summariseWarnings } from "../problems.js";
import { REASONS, type Reason, type Scope } from "../scope.js";
import { joinSplits, prefixesOf } from "./join.js";

/** A data set, and what a job has left out of it. */
export interface Source {
  readonly set: LabelSet;
  /** Of its images' names. */
  readonly prefix: string;
  readonly leftOut: Partial<Record<Reason, readonly Entry[]>>;
}

/** The same picture counts once, in the first set that has it. */
export async function readSources(paths: DataPaths, options: OpenOptions): Promise<Source[]> {
  const sets: LabelSet[] = [];
  for (const path of [paths].flat()) sets.push(await LabelSet.read(path, options));
  const prefixes = prefixesOf(sets.map(({ reading }) => reading.root));
  const seen = new Set<string>();
  const sources: Source[] = [];
  for (const [index, set] of sets.entries()) {
    const compared = sets.length > 1 ? set.entries : [];
    await set.identify(compared);
    const keyOf = (entry: Entry) => Object.values(set.contentOf(entry)).join();
    const repeated = new Set(compared.filter((entry) => seen.has(keyOf(entry))));
    for (const entry of compared) seen.add(keyOf(entry));
    for (const [name, own] of set.splits) set.divide({ [name]: own.filter((entry) => !repeated.has(entry)) });
    if (repeated.size > 0)
      set.reading.notes.push(
        `${counted(repeated.size, "image")} of ${set.path} are in an earlier --data, and count once.`,
      );
    sources.push({ set, prefix: prefixes[index]!, leftOut: { repeated: [...repeated] } });
  }
  return sources;
}

/** The frames that nobody labelled in a split, or in the clips and folders that it takes from. */
export function unlabelledIn(set: LabelSet, name: string, entries: readonly Entry[]): Entry[] {
  const clips = new Set(entries.map(({ clip }) => clip));
  const isHeldOut = ({ clip }: Entry) => set.heldOut && clip !== undefined && clips.has(clip);
  return set.unlabelled.filter((entry) => name === "all" || (entry.split ?? "train") === name || isHeldOut(entry));
}

/** How long those of the entries last that are frames of a video. */
async function secondsOf(entries: readonly Entry[], { reading }: LabelSet): Promise<number> {
  let seconds = 0;
  for (const [file, { length }] of groupBy(entries, ({ file }) => file)) {
    const times = (isVideo(file) && (await videoOf(file, reading))?.times) || [];
    if (times.length > 1) seconds += (length * (times.at(-1)! - times[0]!)) / (times.length - 1);
  }
  return seconds;
}

export async function tally(sources: readonly Source[]): Promise<Scope["leftOut"]> {
  const counts = [];
  for (const reason of Object.keys(REASONS) as Reason[]) {
    const images = sumOf(sources, ({ leftOut }) => leftOut[reason]?.length ?? 0);
    const seconds = sum(await Promise.all(sources.map(({ set, leftOut }) => secondsOf(leftOut[reason] ?? [], set))));
    if (images > 0) counts.push({ reason, images, ...(seconds > 0 && { seconds }) });
  }
  return counts;
}

/** Refuses errors. Gives what to tell the user, and apart from that, what makes a score flatter. */
export function review({ set }: Source, splits?: readonly string[]) {
  const problems = set.problems(splits);
  refuseErrors({ path: set.path, problems });
  const leaks = [...groupBy(problems.filter(isLeak), ({ kind }) => kind).values()];
  return {
    notes: [...set.reading.notes, ...summariseWarnings(problems.filter((problem) => !isLeak(problem)))],
    caveats: [...set.caveats, ...summariseWarnings(leaks.flat()).map((line) => line.replace(/^warning: /, ""))],
  };
}

export async function assembleAll(
  parts: readonly (Source & { readonly name: string; readonly entries?: readonly Entry[] })[],
  classes?: readonly string[],
): Promise<Split | undefined> {
  const splits = [];
  for (const { set, prefix, name, entries = set.splits.get(name) ?? [] } of parts) {
    if (entries.length > 0) splits.push({ ...(await set.assemble(name, entries, classes)), prefix });
  }
  return splits.length > 0 ? joinSplits(splits) : undefined;
}
