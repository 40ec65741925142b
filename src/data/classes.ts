/** Numbers a split's classes, and matches them to a detector's. */
import { groupBy } from "../base/lists.js";
import type { Split } from "./dataset.js";
import type { Category, Draft } from "./formats/reading.js";
import { folded } from "./names.js";

export interface Numbering extends Pick<Split, "classes" | "categoryIds" | "notes"> {
  /** Each category's index into `classes`; none for one that the detector lacks. */
  readonly labels: ReadonlyMap<Category, number>;
  /** The data's own classes. */
  readonly found: readonly string[];
}

export const quoted = (names: readonly string[]) => names.map((name) => JSON.stringify(name)).join(", ");

export const classesHint = (found: readonly string[]) =>
  `Rename or remove those labels, or train with classes = [${quoted(found.slice(0, 100))}] in the spec.`;

/** An exact match comes first, for a list that tells two classes apart by case alone. */
function findClass(classes: readonly string[], name: string): number {
  return classes.includes(name) ? classes.indexOf(name) : classes.map(folded).indexOf(folded(name));
}

/** With `wanted`, labels index that list. Categories whose names differ only in case are one class in the data. */
export function numberClasses(drafts: readonly Draft[], wanted?: readonly string[]): Numbering {
  const categories = drafts.flatMap((draft) => draft.categories);
  const alike = [...groupBy(categories, ({ name }) => folded(name)).values()];
  const found = alike.map(([first]) => first!.name);
  const classes = wanted ?? found;
  const notes: string[] = [];

  const isRenamed = wanted?.length === 1 && found.length === 1 && findClass(wanted, found[0]!) === -1;
  if (isRenamed) notes.push(`The data's only class, ${quoted(found)}, is taken as the detector's ${quoted(wanted)}.`);
  const matches = alike.flatMap((group, index) =>
    group.map((category) => [category, !wanted || isRenamed ? index : findClass(wanted, category.name)] as const),
  );
  const labels = new Map(matches.filter(([, label]) => label !== -1));

  const boxes = drafts.flatMap(({ entries }) => entries).flatMap((entry) => entry.boxes);
  const used = new Set(boxes.map((box) => box.category));
  const members = groupBy(labels.keys(), (category) => labels.get(category));
  const categoryIds = classes.map((name, label) => {
    const own = members.get(label) ?? [];
    const inUse = own.filter((category) => used.has(category));
    if (drafts.length === 1 && inUse.length > 1) {
      notes.push(`The categories ${quoted(inUse.map((category) => category.name))} all count as ${quoted([name])}.`);
    }
    return (inUse[0] ?? own[0])?.id;
  });
  return { classes, categoryIds, labels, found, notes };
}
