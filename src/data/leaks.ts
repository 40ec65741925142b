/** Warns when val or test shows what train shows. */
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { groupBy, stepsBetween } from "../base/lists.js";
import { isVideo } from "../media/video.js";
import { fileDigest, sha256 } from "../system/digest.js";
import { mapFiles, readPart } from "../system/files.js";
import { findClips } from "./clips.js";
import type { Problem } from "./dataset.js";
import type { Entry, Reading } from "./formats/reading.js";
import { originalOf, seriesOf, stemOf } from "./names.js";

/** Of a larger set, only this many files are compared: those that have a twin by name or by boxes. */
export const FILES_COMPARED = 4000;
const SAMPLE_BYTES = 4096;
export const SAME_PICTURE = "same picture on both sides";
const [SAME_CLIP, SAME_ORIGINAL] = ["same clip on both sides", "copies of a picture on both sides"];
/** What cameras and scripts call pictures that have nothing to do with each other. */
const PHOTOS = /^(img|image|im|dsc|dji|photo|pic|picture)[-_ (]*N/;

type Splits = ReadonlyMap<string, readonly Entry[]>;
const entriesOf = (splits: Splits) => [...splits].flatMap(([split, own]) => own.map((entry) => ({ ...entry, split })));
const isTrain = ({ split }: Entry) => split === "train";
const isOnBothSides = (group: readonly Entry[]) => group.some(isTrain) && !group.every(isTrain);
const twins = (entries: readonly Entry[], keyOf: (entry: Entry) => unknown) =>
  [...groupBy(entries, keyOf).values()].filter(isOnBothSides);

/** Numbers that alternate between the sides, and do not merely start again on each. */
function areInterleaved(train: readonly number[], others: readonly number[]): boolean {
  const [taken, sorted] = [new Set(train), train.toSorted((a, b) => a - b)];
  const inside = others.filter((number) => number > sorted[0]! && number < sorted.at(-1)! && !taken.has(number));
  return 2 * inside.length > others.length;
}

/** Bare numbers may be a collection's ids, unless most are an even step apart. */
function areEvenlySpaced(numbers: readonly number[]): boolean {
  const steps = stepsBetween(numbers.toSorted((a, b) => a - b));
  return [...groupBy(steps, (step) => step).values()].some(({ length }) => length > 1 && 2 * length > steps.length);
}

/** Roboflow's copies of a picture are augmented, so only their names tell. */
function warnOfSharedOriginals(entries: readonly Entry[], reading: Reading): void {
  const copies = entries.filter(({ file }) => originalOf(file) !== stemOf(file));
  for (const group of twins(copies, ({ file }) => originalOf(file))) {
    const { file, split } = group.find((entry) => !isTrain(entry))!;
    const message = `it is in ${split}, and train's ${reading.nameOf(group.find(isTrain)!.file)} has the same original name`;
    reading.problems.warn(SAME_ORIGINAL, { file }, message);
  }
}

function warnOfSharedClips(entries: readonly Entry[], reading: Reading): void {
  const warn = (group: readonly Entry[], claim: string) => {
    const other = group.find((entry) => !isTrain(entry))!;
    const message = `${claim} in both train and ${other.split}, so scores will flatter`;
    reading.problems.warn(SAME_CLIP, { ...other.at, split: undefined }, message);
  };
  if (!isOnBothSides(entries)) return;
  for (const { name, frames } of findClips(entries, (file) => reading.nameOf(file))) {
    if (!isOnBothSides(frames)) continue;
    const numbersIn = (train: boolean) =>
      frames.flatMap((entry) => (isTrain(entry) === train ? (seriesOf(basename(entry.file)).number ?? []) : []));
    const isOneSeries = () => {
      if (/\d/.test(name)) return name.includes("N");
      const [train, others] = [numbersIn(true), numbersIn(false)];
      if (PHOTOS.test(name) || !areInterleaved(train, others)) return false;
      return name !== "N" || areEvenlySpaced(train.concat(others));
    };
    if (frames[0]!.clip !== undefined) warn(frames, `${name} is`);
    else if (isOneSeries()) warn(frames, `the images ${name} look like one clip's frames, and are`);
  }
}

function likelyTwins(entries: readonly Entry[]): Entry[] {
  const labelled = entries.filter(({ boxes }) => boxes.length > 0);
  const groups = [
    ...twins(entries, ({ file }) => (isVideo(file) ? "video" : basename(file))),
    ...twins(labelled, ({ boxes }) => boxes[0]!.box.join()),
  ];
  return [...new Set(groups.sort((a, b) => a.length - b.length).flat())].slice(0, FILES_COMPARED);
}

const sizeOf = async (file: string) => (await stat(file)).size;
const sampleOf = async (file: string) =>
  sha256(await readPart(file, SAMPLE_BYTES, Math.floor((await sizeOf(file)) / 2)));

/** Compares sizes, then a few bytes, and reads whole only the files that still look alike. */
export async function warnOfSharedFiles(splits: Splits, reading: Reading): Promise<void> {
  const entries = entriesOf(splits);
  const files = [...new Map(entries.map((entry) => [`${isTrain(entry)} ${entry.file}`, entry])).values()];
  let groups = [files.length > FILES_COMPARED ? likelyTwins(files) : files].filter(isOnBothSides);
  for (const keyOf of [sizeOf, sampleOf, fileDigest]) {
    const suspects = groups.flat();
    // A file that cannot be read is reported when it is decoded.
    const keys = await mapFiles<Entry, unknown>(suspects, (entry) => keyOf(entry.file).catch(() => entry));
    const keyed = new Map(suspects.map((entry, index) => [entry, keys[index]]));
    groups = twins(suspects, (entry) => keyed.get(entry) || entry);
  }
  for (const group of groups) {
    const original = group.find(isTrain)!;
    for (const { file, split } of group.filter((entry) => !isTrain(entry))) {
      // One video's frames may be shared out, which is a matter of clips.
      if (isVideo(file) && file === original.file) continue;
      const message = `it is in ${split}, and in train as ${reading.nameOf(original.file)}`;
      reading.problems.warn(SAME_PICTURE, { file }, message);
    }
  }
}

export const isLeak = ({ kind }: Problem) => [SAME_PICTURE, SAME_CLIP, SAME_ORIGINAL].includes(kind);

/** Of what only names and labels tell. A val that was `heldOut` shares no clip unless its caveat says so. */
export function warnOfSharedScenes(splits: Splits, heldOut: boolean, reading: Reading): void {
  const all = entriesOf(splits);
  warnOfSharedClips(heldOut ? all.filter(({ split }) => split !== "val") : all, reading);
  warnOfSharedOriginals(all, reading);
}
