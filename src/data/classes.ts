/** Numbers a split's classes, and matches them to a detector's. Classes go by name, and `--map` gives other names. */
import { UsageError } from "../base/errors.js";
import { groupBy } from "../base/lists.js";
import { quote } from "../base/markup.js";
import { shellWord } from "../system/programs.js";
import type { ReadOptions, Split } from "./dataset.js";
import type { Category, Draft } from "./formats/reading.js";
import { folded } from "./names.js";

/**
 * What data sets label beside their targets so that they may be told apart. Any other class that a detector lacks might
 * be its target by another name, or a region to ignore, so the user must say.
 */
const OTHER_FLYERS = /^(bird|(air|aero)?plane|helicopter|balloon|kite|insect)s?$/;

/** An index into the classes; or that such a box is neither learned nor scored; or that it shows no target. */
export type Role = number | "ignore" | "background";

export interface Numbering extends Pick<Split, "classes" | "categoryIds" | "notes" | "nameless"> {
  /** None for a category that the detector lacks. */
  readonly roles: ReadonlyMap<Category, Role>;
  /** The names of those that have boxes, and what to do about them. */
  readonly lacking: readonly string[];
  readonly hint: string;
}

export const quoted = (names: readonly string[]) => names.map(quote).join(", ");

/** An exact match comes first, for a list that tells two classes apart by case alone. */
export function findClass(classes: readonly string[], name: string): number {
  return classes.includes(name) ? classes.indexOf(name) : classes.map(folded).indexOf(folded(name));
}

const isRole = (name: string): name is "ignore" | "background" => name === "ignore" || name === "background";
export const isNameless = ({ name, nameless }: Pick<Category, "name" | "nameless">) =>
  nameless === true || /^\d*$/.test(name);
const distinct = (names: readonly string[]) => [...groupBy(names, folded).values()].map(([first]) => first!);
const categoriesOf = (drafts: readonly Draft[]) => [...new Set(drafts.flatMap(({ categories }) => categories))];

function mapped({ name }: Category, map: ReadOptions["map"] = {}): string | undefined {
  return Object.values(map)[findClass(Object.keys(map), name)];
}

/** The data's own classes, once mapped. Names that differ only in case are one class. */
export function classesOf(drafts: readonly Draft[], map: ReadOptions["map"]): string[] {
  const kept = categoriesOf(drafts).filter((category) => !isRole(mapped(category, map) ?? ""));
  return distinct(kept.map((category) => mapped(category, map) ?? category.name));
}

/** Those of `classesOf` that have a box. */
export function classesInUse(drafts: readonly Draft[], map: ReadOptions["map"]): string[] {
  const used = new Set(
    drafts.flatMap(({ entries }) => entries.flatMap(({ boxes }) => boxes.map((box) => box.category))),
  );
  return classesOf(
    drafts.map((draft) => ({ ...draft, categories: draft.categories.filter((each) => used.has(each)) })),
    map,
  );
}

/** A lone class among other flyers is the target, and they are its background. Nothing if no class has a name. */
export function chooseTargets(labelled: readonly string[]): string[] | undefined {
  const all = distinct(labelled);
  if (all.length <= 1 && all.every((name) => isNameless({ name }))) return undefined;
  const targets = all.filter((name) => !OTHER_FLYERS.test(folded(name)));
  return targets.length === 1 ? targets : all;
}

function hintFor(lacking: readonly string[], classes: readonly string[], found: readonly string[]): string {
  const example = lacking.slice(0, 5).map((name) => `${name}=ROLE`);
  return (
    `Say what each is with --map, such as ${shellWord(example.join())}, where ROLE is one of ${quoted(classes)}, "ignore" or "background". ` +
    `Or train with classes = [${quoted(found.slice(0, 100))}] in the spec.`
  );
}

/** Of `drafts`, which are part of the data set `whole`. With `wanted`, labels index that list. */
export function numberClasses(
  drafts: readonly Draft[],
  whole: readonly Draft[],
  wanted: readonly string[] | undefined,
  map: ReadOptions["map"],
): Numbering {
  const found = classesOf(whole, map);
  const classes = wanted ?? classesOf(drafts, map);
  const all = categoriesOf(whole);
  const nameless = all.every((category) => isNameless(category) && !mapped(category, map)) && found.length === 1;
  const isRenamed = nameless && classes.length === 1 && findClass(classes, found[0]!) === -1;
  const hasTargets = found.some((name) => findClass(classes, name) !== -1);
  const notes = isRenamed ? [`The data's only class has no name, and is taken as ${quoted(classes)}.`] : [];

  const roleOf = (category: Category): Role | undefined => {
    const given = mapped(category, map);
    const label = isRenamed ? 0 : findClass(classes, given ?? category.name);
    if (label !== -1) return label;
    if (given === undefined) return hasTargets && OTHER_FLYERS.test(folded(category.name)) ? "background" : undefined;
    if (isRole(given)) return given;
    const hint = `It may be ${quoted([...classes, "ignore", "background"])}.`;
    throw new UsageError(`--map takes ${quoted([category.name])} to ${quoted([given])}, which is no class`, hint);
  };
  const own = groupBy(categoriesOf(drafts), roleOf);
  const roles = new Map(
    [...own].flatMap(([role, alike]) => (role === undefined ? [] : alike.map((one) => [one, role]))),
  );
  const boxes = drafts.flatMap(({ entries }) => entries).flatMap((entry) => entry.boxes);
  const used = new Set(boxes.map((box) => box.category));
  const inUse = (role?: Role) => own.get(role)?.filter((category) => used.has(category)) ?? [];
  const namesOf = (role?: Role) => distinct(inUse(role).map(({ name }) => name));
  if (inUse("background").length > 0)
    notes.push(`Boxes of ${quoted(namesOf("background").sort())} count as background.`);

  const categoryIds = classes.map((name, label) => {
    const alike = inUse(label);
    if (drafts.length === 1 && alike.length > 1) {
      notes.push(`The categories ${quoted(alike.map((category) => category.name))} all count as ${quoted([name])}.`);
    }
    return (alike[0] ?? own.get(label)?.[0])?.id;
  });
  const lacking = namesOf(undefined);
  return { classes, categoryIds, roles, nameless, notes, lacking, hint: hintFor(lacking, classes, found) };
}
