import { UserError } from "../errors.js";
import type { Split } from "./dataset.js";

const quoted = (names: readonly string[]) => names.map((name) => JSON.stringify(name)).join(", ");
const folded = (name: string) => name.normalize().toLowerCase();

/** An exact match comes first, for a list that tells two classes apart by case alone. */
function findClass(classes: readonly string[], name: string): number {
  return classes.includes(name) ? classes.indexOf(name) : classes.map(folded).indexOf(folded(name));
}

/** Renumbers a split's labels to index a detector's `classes`. */
export function mapClasses(split: Split, classes: readonly string[]): Split {
  const notes = [...split.notes];
  const targets = split.classes.map((name) => findClass(classes, name));
  if (classes.length === 1 && targets.length === 1 && targets[0] === -1) {
    targets[0] = 0;
    notes.push(`The data's only class, ${quoted(split.classes)}, is taken as the detector's ${quoted(classes)}.`);
  }

  const used = new Set(split.images.flatMap((image) => image.boxes.map((box) => box.label)));
  const unknown = split.classes.filter((_, label) => used.has(label) && targets[label] === -1);
  if (unknown.length > 0) {
    throw new UserError(
      `${split.source} has boxes of ${quoted(unknown)}, but the detector's classes are ${quoted(classes)}`,
      `Rename or remove those labels, or train with classes = [${quoted(split.classes)}] in the spec.`,
    );
  }

  const categoryIds = classes.map((name, target) => {
    const labels = [...targets.keys()].filter((label) => targets[label] === target);
    const inUse = labels.filter((label) => used.has(label));
    if (inUse.length > 1) {
      notes.push(
        `The categories ${quoted(inUse.map((label) => split.classes[label]!))} all count as ${quoted([name])}.`,
      );
    }
    const label = inUse[0] ?? labels[0];
    return label === undefined ? undefined : split.categoryIds[label];
  });
  const images = split.images.map((image) => ({
    ...image,
    boxes: image.boxes.map((box) => ({ ...box, label: targets[box.label]! })),
  }));
  return { ...split, classes, categoryIds, images, notes };
}
