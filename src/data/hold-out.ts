/** Chooses a val split where none is given. Neighbouring frames are nearly the same picture, so they stay together. */
import { posix } from "node:path";
import { counted, firstFew, groupBy } from "../base/lists.js";
import { findClips } from "./clips.js";
import type { Entry } from "./formats/reading.js";
import { naturalOrder, originalOf } from "./names.js";

const VAL_SHARE = 0.2;
const GAP_SHARE = 0.1;
/** In images; about five seconds of video. */
const LONGEST_GAP = 150;
const FEWEST_IMAGES = 10;
/** Names that make smaller groups than this, on average, are not clips' names. */
const SMALLEST_SERIES = 5;

type Group = [name: string, entries: Entry[]];

const hasBoxes = ({ boxes }: Entry) => boxes.length > 0;
const entriesOf = (groups: readonly Group[]) => groups.flatMap(([, own]) => own);

/** By the labels' clips, or else by folder, or else by the names before the frames' numbers. */
function findGroups(entries: readonly Entry[], nameOf: (file: string) => string): { unit: string; groups: Group[] } {
  const inOrder = (groups: Group[]) => groups.sort(([a], [b]) => naturalOrder(a, b));
  const byFolder = inOrder([...groupBy(entries, ({ clip, file }) => clip ?? posix.dirname(nameOf(file)))]);
  if (entries.every(({ clip }) => clip !== undefined)) return { unit: "clip", groups: byFolder };
  if (byFolder.filter(([, own]) => own.some(hasBoxes)).length > 1) return { unit: "folder", groups: byFolder };
  const bySeries = inOrder(findClips(entries, nameOf).map(({ name, frames }) => [name, frames]));
  if (bySeries.length * SMALLEST_SERIES <= entries.length) return { unit: "clip", groups: bySeries };
  return { unit: "folder", groups: byFolder };
}

/** From the end, since clips with neighbouring names often show one scene. Never all of them. */
function pickGroups(groups: readonly Group[]): Group[] {
  let lacking = VAL_SHARE * entriesOf(groups).length;
  return groups.toReversed().filter(([, { length }]) => {
    if (length >= 2 * lacking) return false;
    lacking -= length;
    return true;
  });
}

/** About a fifth of a clip, from where the last fifth of its boxed frames begin, and the gaps around it. */
function cutByTime(entries: readonly Entry[], nameOf: (file: string) => string) {
  const frames = entries.toSorted(
    (a, b) => (a.frame ?? 0) - (b.frame ?? 0) || naturalOrder(nameOf(a.file), nameOf(b.file)),
  );
  const labelled = frames.flatMap((entry, index) => (hasBoxes(entry) ? index : []));
  const cut = labelled[labelled.length - Math.ceil(VAL_SHARE * labelled.length)] ?? 0;
  const gap = Math.min(LONGEST_GAP, Math.ceil(GAP_SHARE * frames.length));
  let gapStart = cut - gap;
  const isCopy = ({ file }: Entry) => file !== frames[cut]!.file && originalOf(file) === originalOf(frames[cut]!.file);
  while (gapStart > 0 && isCopy(frames[gapStart - 1]!)) gapStart--;
  if (frames.length < FEWEST_IMAGES || gapStart <= (labelled[0] ?? Infinity)) return undefined;
  // The empty sky after the last target would swell val, and train needs it more.
  const fifth = cut + Math.ceil(VAL_SHARE * frames.length);
  const end = fifth + gap < frames.length ? fifth : frames.length;
  return { val: frames.slice(cut, end), gap: frames.slice(gapStart, cut).concat(frames.slice(end, end + gap)) };
}

/** The `gap` is in neither split. */
export function holdOut(entries: readonly Entry[], nameOf: (file: string) => string) {
  const { unit, groups } = findGroups(entries, nameOf);
  // Each kind is shared out apart, so that both sides have targets and both have empty sky.
  const withTargets = groups.filter(([, own]) => own.some(hasBoxes));
  const empty = pickGroups(groups.filter(([, own]) => !own.some(hasBoxes)));
  const opening = "No val split is given";

  if (withTargets.length > 1) {
    const picked = pickGroups(withTargets);
    const smallest = withTargets.reduce((least, group) => (group[1].length <= least[1].length ? group : least));
    const chosen = [...(picked.length > 0 ? picked : [smallest]), ...empty];
    const names = chosen.map(([name]) => name).sort(naturalOrder);
    const note = `${opening}, so it is split by ${unit}: val is ${chosen.length} of ${groups.length}, ${firstFew(names)}.`;
    return { val: entriesOf(chosen), gap: [], note };
  }
  const cut = cutByTime(entriesOf(withTargets), nameOf);
  if (!cut) return { val: [], gap: [], note: `${opening}, and there are too few labelled images to hold any out.` };
  const note =
    `${opening}, and the targets are in one clip, so it is split by time: val has ` +
    `${counted(cut.val.length, "frame")}, and ${cut.gap.length} more keep it apart from train. They show the training scene, so scores will flatter.`;
  return { val: [...cut.val, ...entriesOf(empty)], gap: cut.gap, note };
}
