/** Chooses a val split where none is given. Neighbouring frames are nearly the same picture, so they stay together. */
import { posix } from "node:path";
import type { Entry } from "./formats/reading.js";
import { counted, firstFew, groupBy } from "./lists.js";
import { naturalOrder, seriesOf } from "./names.js";

const VAL_SHARE = 0.2;
const GAP_SHARE = 0.1;
/** In images; about five seconds of video. */
const LONGEST_GAP = 150;
const FEWEST_IMAGES = 10;
/** Names that make smaller groups than this, on average, are not clips' names. */
const SMALLEST_SERIES = 5;

type Group = [name: string, entries: Entry[]];

export interface HoldOut {
  readonly val: readonly Entry[];
  /** In neither split. */
  readonly gap: readonly Entry[];
  readonly note: string;
}

const hasBoxes = ({ boxes }: Entry) => boxes.length > 0;
const sizeOf = (groups: readonly Group[]) => groups.reduce((total, [, entries]) => total + entries.length, 0);

/** By the labels' clips, or else by folder, or else by the names before the frames' numbers. */
function findGroups(entries: readonly Entry[], nameOf: (file: string) => string): { unit: string; groups: Group[] } {
  const grouped = (keyOf: (name: string) => string) =>
    [...groupBy(entries, ({ clip, file }) => clip ?? keyOf(nameOf(file)))].sort(([a], [b]) => naturalOrder(a, b));
  const byFolder = grouped((name) => posix.dirname(name));
  if (entries.every(({ clip }) => clip !== undefined)) return { unit: "clip", groups: byFolder };
  if (byFolder.filter(([, own]) => own.some(hasBoxes)).length > 1) return { unit: "folder", groups: byFolder };
  const bySeries = grouped((name) => seriesOf(name).series);
  if (bySeries.length * SMALLEST_SERIES <= entries.length) return { unit: "clip", groups: bySeries };
  return { unit: "folder", groups: byFolder };
}

/** From the end, since clips with neighbouring names often show one scene. Never all of them. */
function pickGroups(groups: readonly Group[]): Group[] {
  let lacking = VAL_SHARE * sizeOf(groups);
  return groups.toReversed().filter(([, { length }]) => {
    if (length >= 2 * lacking) return false;
    lacking -= length;
    return true;
  });
}

/** The end of a clip, from where the last of its labelled frames begin, and the gap before it. */
function cutByTime(entries: readonly Entry[], nameOf: (file: string) => string) {
  const frames = entries.toSorted(
    (a, b) => (a.frame ?? 0) - (b.frame ?? 0) || naturalOrder(nameOf(a.file), nameOf(b.file)),
  );
  const labelled = frames.flatMap((entry, index) => (hasBoxes(entry) ? index : []));
  const cut = labelled[labelled.length - Math.ceil(VAL_SHARE * labelled.length)] ?? 0;
  const gapStart = cut - Math.min(LONGEST_GAP, Math.ceil(GAP_SHARE * frames.length));
  if (frames.length < FEWEST_IMAGES || gapStart <= (labelled[0] ?? Infinity)) return undefined;
  return { val: frames.slice(cut), gap: frames.slice(gapStart, cut) };
}

export function holdOut(entries: readonly Entry[], nameOf: (file: string) => string): HoldOut {
  const { unit, groups } = findGroups(entries, nameOf);
  // Each kind is shared out apart, so that both sides have targets and both have empty sky.
  const withTargets = groups.filter(([, own]) => own.some(hasBoxes));
  const empty = pickGroups(groups.filter(([, own]) => !own.some(hasBoxes)));
  const entriesOf = (chosen: readonly Group[]) => chosen.flatMap(([, own]) => own);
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
    `${opening}, and the targets are in one clip, so it is split by time: val has its last ` +
    `${counted(cut.val.length, "frame")}, after a gap of ${cut.gap.length}. They show the training scene, so scores will flatter.`;
  return { val: [...cut.val, ...entriesOf(empty)], gap: cut.gap, note };
}
