/** Chooses a val split where none is given. Neighbouring frames are nearly the same picture, so they stay together. */
import { posix } from "node:path";
import { counted, firstFew, groupBy } from "../base/lists.js";
import { findClips } from "./clips.js";
import type { Entry } from "./formats/reading.js";
import { folded, naturalOrder, originalOf } from "./names.js";
import type { Side } from "./record.js";

const VAL_SHARE = 0.2;
const GAP_SHARE = 0.1;
/** In images; about five seconds of video. */
const LONGEST_GAP = 150;
const FEWEST_IMAGES = 10;
/** Names that make smaller groups than this, on average, are not clips' names. */
const SMALLEST_SERIES = 5;

type Group = [name: string, entries: Entry[]];

/** What is known of each image. */
export interface Survey {
  readonly nameOf: (file: string) => string;
  /** Whether it shows a target, and not only background. */
  readonly hasTarget: (entry: Entry) => boolean;
  /** Where an earlier run put it. */
  readonly sideOf: (entry: Entry) => Side | undefined;
}

const entriesOf = (groups: readonly Group[]) => groups.flatMap(([, own]) => own);

/** By the labels' clips, or else by folder, or else by the names before the frames' numbers. */
function findGroups(entries: readonly Entry[], { nameOf, hasTarget }: Survey): { unit: string; groups: Group[] } {
  const inOrder = (groups: Group[]) => groups.sort(([a], [b]) => naturalOrder(a, b));
  const byFolder = inOrder([...groupBy(entries, ({ clip, file }) => clip ?? posix.dirname(nameOf(file)))]);
  if (entries.every(({ clip }) => clip !== undefined)) return { unit: "clip", groups: byFolder };
  if (byFolder.filter(([, own]) => own.some(hasTarget)).length > 1) return { unit: "folder", groups: byFolder };
  const bySeries = inOrder(findClips(entries, nameOf).map(({ name, frames }) => [name, frames]));
  if (bySeries.length * SMALLEST_SERIES <= entries.length) return { unit: "clip", groups: bySeries };
  return { unit: "folder", groups: byFolder };
}

/** From the end, since clips with neighbouring names often show one scene. Never all of them. */
function pickFifth(groups: readonly Group[]): Group[] {
  let lacking = VAL_SHARE * entriesOf(groups).length;
  return groups.toReversed().filter(([, { length }]) => {
    if (length >= 2 * lacking) return false;
    lacking -= length;
    return true;
  });
}

/** Clips of each class, and those of empty sky, are shared out apart, so that both sides have each. */
function pickGroups(groups: readonly Group[]): Group[] {
  const commonestClass = ([, entries]: Group) => {
    const classes = groupBy(
      entries.flatMap(({ boxes }) => boxes),
      ({ category }) => folded(category.name),
    );
    return [...classes].sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
  };
  return [...groupBy(groups, commonestClass).values()].flatMap(pickFifth);
}

/** About a fifth of a clip, from where the last fifth of its boxed frames begin, and the gaps around it. */
function cutByTime(entries: readonly Entry[], { nameOf, hasTarget }: Survey) {
  const frames = entries.toSorted(
    (a, b) => (a.frame ?? 0) - (b.frame ?? 0) || naturalOrder(nameOf(a.file), nameOf(b.file)),
  );
  const labelled = frames.flatMap((entry, index) => (hasTarget(entry) ? index : []));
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

interface HoldOut {
  readonly val: readonly Entry[];
  /** In neither split. */
  readonly gap: readonly Entry[];
  readonly note: string;
  /** Why a score on this val will flatter. */
  readonly caveat?: string;
}

const OPENING = "No val split is given";

function holdOutAfresh(unit: string, groups: readonly Group[], survey: Survey): HoldOut {
  const kinds = groupBy(groups, ([, own]) => own.some(survey.hasTarget));
  const [withTargets, empty] = [kinds.get(true) ?? [], pickGroups(kinds.get(false) ?? [])];
  const byGroup = (chosen: readonly Group[]) => {
    const names = chosen.map(([name]) => name).sort(naturalOrder);
    const note = `${OPENING}, so it is split by ${unit}: val is ${chosen.length} of ${groups.length}, ${firstFew(names)}.`;
    return { val: entriesOf(chosen), gap: [], note };
  };
  if (withTargets.length === 0 && empty.length > 0) return byGroup(empty);
  if (withTargets.length > 1) {
    const picked = pickGroups(withTargets);
    const smallest = withTargets.reduce((least, group) => (group[1].length <= least[1].length ? group : least));
    return byGroup([...(picked.length > 0 ? picked : [smallest]), ...empty]);
  }
  const cut = cutByTime(entriesOf(withTargets), survey);
  if (!cut) return { val: [], gap: [], note: `${OPENING}, and there are too few labelled images to hold any out.` };
  const note =
    `${OPENING}, and the targets are in one clip, so it is split by time: val has ` +
    `${counted(cut.val.length, "frame")}, and ${cut.gap.length} more keep it apart from train.`;
  const caveat = "val is cut from the clip that was trained on, so scores will flatter";
  return { val: [...cut.val, ...entriesOf(empty)], gap: cut.gap, note, caveat };
}

/** An image stays where an earlier run put it, and only what is new is shared out. */
export function holdOut(entries: readonly Entry[], survey: Survey): HoldOut {
  const { hasTarget, sideOf } = survey;
  const { unit, groups } = findGroups(entries, survey);
  const sides = groupBy(entries, sideOf);
  const [val = [], gap = [], isNew] = [sides.get("val"), sides.get("gap"), new Set(sides.get(undefined))];
  const untouched = groups.filter(([, own]) => own.every((entry) => isNew.has(entry)));
  if (val.some(hasTarget) || isNew.size === 0) {
    const added = entriesOf(pickGroups(untouched));
    const more = added.length > 0 ? `, and ${added.length} new ones` : "";
    const note = `${OPENING}, so the earlier split is kept: val has ${counted(val.length, "image")}${more}.`;
    return { val: [...val, ...added], gap, note };
  }
  const remains = groups.map(([name, own]): Group => [name, own.filter((entry) => isNew.has(entry))]);
  const free = entriesOf(untouched).some(hasTarget) ? untouched : remains.filter(([, own]) => own.length > 0);
  const fresh = holdOutAfresh(unit, free, survey);
  return { ...fresh, val: [...val, ...fresh.val], gap: [...gap, ...fresh.gap] };
}
