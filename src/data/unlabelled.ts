/** Tells frames that are empty from frames that nobody has labelled. */
import { dirname } from "node:path";
import { counted, firstFew, groupBy, stepsBetween } from "../base/lists.js";
import { isVideo } from "../media/video.js";
import { findClips, type Clip } from "./clips.js";
import type { Entry, Reading } from "./formats/reading.js";
import { originalOf } from "./names.js";

/** In frames, about a second. A target may be hidden for this long; any longer, and the labeller may have stopped. */
export const LONGEST_EMPTY_STRETCH = 30;
/** Fewer even steps than this between boxed images may be chance. */
const FEWEST_EVEN_STEPS = 3;
const EVEN_SHARE = 0.8;

const stepsOf = (frames: readonly Entry[], isChosen: (entry: Entry) => boolean) =>
  stepsBetween(frames.flatMap((entry, index) => (isChosen(entry) ? index : [])));

/** When only every tenth frame is labelled, the target is in the nine between too. Returns a test for those. */
function betweenSamples(frames: readonly Entry[]): (entry: Entry) => boolean {
  const steps = stepsOf(frames, ({ boxes }) => boxes.length > 0);
  const isEven = [...groupBy(steps, (step) => step)].some(
    ([step, { length }]) => step > 1 && length >= Math.max(FEWEST_EVEN_STEPS, EVEN_SHARE * steps.length),
  );
  // Photographs with and without targets may alternate at random, so uneven steps say nothing of a listed one.
  const isSilent = ({ unlabelled, file }: Entry) => (unlabelled === "listed" ? isVideo(file) : !!unlabelled);
  const spoken = stepsOf(frames, (entry) => !isSilent(entry));
  const isScattered = 2 * spoken.filter((step) => step === 1).length < spoken.length;
  return (entry) => isEven || (isScattered && isSilent(entry));
}

function doubtfulStretches(frames: readonly Entry[]): Entry[][] {
  const stretches: Entry[][] = [];
  frames.forEach((entry, index) => {
    if (!entry.unlabelled) return;
    if (frames[index - 1]?.unlabelled) stretches.at(-1)!.push(entry);
    else stretches.push([entry]);
  });
  const isSkipped = betweenSamples(frames);
  return stretches.flatMap((stretch) => {
    const [first, last] = [stretch[0]!.frame, stretch.at(-1)!.frame];
    const length =
      first === undefined || last === undefined
        ? new Set(stretch.map(({ file }) => originalOf(file))).size
        : last - first + 1;
    const doubtful = length > LONGEST_EMPTY_STRETCH ? stretch : stretch.filter(isSkipped);
    return doubtful.length > 0 ? [doubtful] : [];
  });
}

function noteLeftOut(stretches: readonly Entry[][], reading: Reading): void {
  if (stretches.length === 0) return;
  const named = stretches.map((stretch) => {
    const [first, last] = [stretch[0]!, stretch.at(-1)!];
    if (first.clip !== undefined && first.frame !== undefined)
      return `${first.frame} to ${last.frame} of ${first.clip}`;
    return `${reading.nameOf(first.file)} to ${reading.nameOf(last.file)}`;
  });
  reading.notes.push(
    `Left out ${counted(stretches.flat().length, "unlabelled frame")}: ${firstFew(named)}. ` +
      "If they show no target, pass --unlabelled empty.",
  );
}

/** A clip or folder with no labels at all is how backgrounds are added, but a large one may have been forgotten. */
function noteBackgrounds(clips: readonly Clip[], entries: readonly Entry[], reading: Reading): void {
  const labelled = new Set(entries.filter(({ unlabelled }) => !unlabelled).map(({ file }) => dirname(file)));
  const groups = groupBy(clips, ({ name, frames: [first] }) =>
    first!.clip !== undefined || labelled.has(dirname(first!.file)) ? name : reading.nameOf(dirname(first!.file)),
  );
  const named = [...groups].flatMap(([name, own]) => {
    const { length } = own.flatMap(({ frames }) => frames);
    return length > LONGEST_EMPTY_STRETCH ? `${name} (${length} images)` : [];
  });
  if (named.length === 0) return;
  reading.notes.push(
    `Taken as empty sky, having no labels at all: ${firstFew(named)}. Remove any that shows a target.`,
  );
}

/** The entries to leave out. */
export function findUnlabelled(entries: readonly Entry[], reading: Reading): Set<Entry> {
  const isDoubted = reading.options.unlabelled !== "empty" && entries.some(({ unlabelled }) => unlabelled);
  const splits = isDoubted ? [...groupBy(entries, ({ split }) => split).values()] : [];
  const clips = splits.flatMap((own) => findClips(own, (file) => reading.nameOf(file)));
  // Numbered stills may be a folder of backgrounds, but what the labels call a long video may be a task not yet begun.
  const isLongVideo = (frames: Clip["frames"]) =>
    frames[0]!.clip !== undefined && frames.length > LONGEST_EMPTY_STRETCH;
  const isBackground = ({ frames }: Clip) => frames.every(({ unlabelled }) => unlabelled) && !isLongVideo(frames);
  const stretches = clips.flatMap((clip) => (isBackground(clip) ? [] : doubtfulStretches(clip.frames)));
  noteLeftOut(stretches, reading);
  noteBackgrounds(clips.filter(isBackground), entries, reading);

  const leftOut = new Set(stretches.flat());
  for (const entry of entries.filter(({ unlabelled }) => unlabelled === "no file")) {
    reading.problems.warn(
      "missing label file",
      entry.at,
      `it is ${leftOut.has(entry) ? "left out" : "taken as empty"}`,
    );
  }
  return leftOut;
}
