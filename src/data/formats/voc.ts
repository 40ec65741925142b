/** Pascal VOC: an XML file an image. Corners are taken as written, which is how labelling tools mean them. */
import { basename, dirname } from "node:path";
import { pMapIterable } from "p-map";
import { counted, firstFew, groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { folded, pairingKey, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { type DraftBox, type Entry, type Format, type Reading } from "./reading.js";
import { fromCorners, numbersOf, readLines, readXml, sizeOf, type Tag } from "./syntax.js";

const MASKS = /^segmentation(class|object)$/i;

/** The splits that ImageSets/Main gives each name, or `undefined` when there are no such lists. */
async function readImageSets(reading: Reading): Promise<Map<string, Place[]> | undefined> {
  const files = reading.files.filter((file) => /(^|\/)imagesets\/(main\/)?[^/]+\.txt$/i.test(reading.nameOf(file)));
  const lists = files.map((file) => ({ file, split: splitCalled(stemOf(file)) })).filter(({ split }) => split);
  const trainval = files.find((file) => folded(stemOf(file)) === "trainval");
  const rowsOf = async (list: Place) =>
    (await readLines(list, reading)).map(({ at, text }) => {
      const name = text.split(/[\\/]/).at(-1)!;
      return { ...at, stem: folded(isImage(name) ? stemOf(name) : name) };
    });

  let rows = (await Promise.all(lists.map(rowsOf))).flat();
  if (trainval && !lists.some(({ split }) => split === "train")) {
    const taken = new Set(rows.map(({ stem }) => stem));
    rows = rows.concat((await rowsOf({ file: trainval, split: "train" })).filter(({ stem }) => !taken.has(stem)));
  }
  return rows.length > 0 ? groupBy(rows, ({ stem }) => stem) : undefined;
}

function boxesOf(annotation: Tag, reading: Reading): DraftBox[] {
  return annotation.all("object").flatMap((object) => {
    const [name, bounds, at] = [object.text("name"), object.child("bndbox"), object.at];
    if (!name || !bounds)
      return reading.problems.error("malformed label", at, "an object needs a name and a bndbox") ?? [];
    const sides = ["xmin", "ymin", "xmax", "ymax"].map((side) => bounds.text(side));
    const corners = numbersOf(sides, bounds.at, reading);
    // VOC's own scorer neither rewards nor punishes finding a difficult object.
    const crowd = /^(1|true)$/i.test(object.text("difficult") ?? "");
    return corners ? { at: bounds.at, box: fromCorners(corners), category: reading.category(name), crowd } : [];
  });
}

/**
 * Returns a function that finds a label file's image. `filename` is often stale, so it counts only in a folder where
 * no label file is named as an image is.
 */
function imageFinder(files: readonly string[], images: readonly string[], reading: Reading) {
  const byPath = groupBy(images, (image) => pairingKey(reading.nameOf(image)));
  const byStem = groupBy(images, (image) => folded(stemOf(image)));
  const pairedByName = new Set(files.filter((file) => byStem.has(folded(stemOf(file)))).map(dirname));
  return (at: Place, written = ""): string | undefined => {
    const stated = written.split(/[\\/]/).at(-1)!;
    const inSplit = (stem: string) =>
      byStem
        .get(folded(stem))
        ?.filter((image) => [undefined, at.split].includes(reading.placeOf(image).split) || !at.split);
    const near = byPath.get(pairingKey(reading.nameOf(at.file)));
    const asStated = pairedByName.has(dirname(at.file)) ? undefined : inSplit(stemOf(stated));
    const choices = near ?? inSplit(stemOf(at.file)) ?? asStated ?? [];
    const named = choices.length > 1 ? choices.filter((image) => folded(basename(image)) === folded(stated)) : choices;
    if (named.length === 1) return named[0];
    const names = choices.map((image) => reading.nameOf(image));
    if (choices.length > 1) return reading.problems.error("ambiguous image name", at, `it fits ${firstFew(names)}`);
    return reading.problems.error("label with no image", at, `there is no image called ${stemOf(at.file)}`);
  };
}

function reportUnlabelled(images: readonly string[], reading: Reading): Entry[] {
  const isEmpty = reading.options.unlabelled === "empty";
  return images.flatMap((file) => {
    const at = reading.placeOf(file);
    reading.labelFiles.missing++;
    reading.problems.warn("missing label file", at, isEmpty ? "it is taken as empty" : "it is left out");
    return isEmpty ? { at, file, split: at.split, boxes: [] } : [];
  });
}

export const voc: Format = {
  name: "Pascal VOC",
  ending: /\.xml$/i,
  signature: /<annotation[\s>]/,
  checksSizes: true,
  async read(files, reading) {
    const { problems } = reading;
    const images = reading.files.filter((file) => isImage(file) && !MASKS.test(basename(dirname(file))));
    const [findImage, labelOf] = [imageFinder(files, images, reading), new Map<string, string>()];
    const entries: Entry[] = [];
    const add = (annotation: Tag) => {
      const at = { ...annotation.at, line: undefined };
      if (annotation.name !== "annotation") return problems.warn("file not read", at, "it is not a Pascal VOC file");
      const boxes = boxesOf(annotation, reading);
      if (!annotation.child("object")) reading.labelFiles.empty++;
      const file = findImage(at, annotation.text("filename"));
      if (!file) return;
      if (labelOf.has(file)) {
        return problems.error("ambiguous image name", at, `${reading.nameOf(labelOf.get(file)!)} has the same image`);
      }
      labelOf.set(file, at.file);
      const size = sizeOf(annotation.child("size")?.text("width"), annotation.child("size")?.text("height"));
      const unlabelled = annotation.child("object") ? undefined : "listed";
      entries.push({ at, file, size, split: at.split ?? reading.placeOf(file).split, boxes, unlabelled });
    };
    // In order, so that classes are numbered alike each time, and with few parsed files held at once.
    const parsed = pMapIterable(files, (file) => readXml(reading.placeOf(file), reading), { concurrency: 64 });
    for await (const tag of parsed) if (tag) add(tag);
    // An image whose label file is broken does not lack one.
    const keyOf = (file: string) => pairingKey(reading.nameOf(file));
    const paired = new Set(files.map(keyOf));
    const bare = reading.loneFile ? [] : images.filter((image) => !labelOf.has(image) && !paired.has(keyOf(image)));
    const all = entries.concat(reportUnlabelled(bare, reading));

    const listed = await readImageSets(reading);
    if (!listed) return reading.draftOf(all);
    const byStem = groupBy(all, ({ at }) => folded(stemOf(at.file)));
    const onDisk = new Set([...images, ...files].map((file) => folded(stemOf(file))));
    for (const [stem, [at]] of listed) {
      if (!onDisk.has(stem)) problems.error("missing image file", at!, `there is no image called ${stem}`);
      if (byStem.get(stem)?.[1]) problems.error("ambiguous image name", at!, `several images are called ${stem}`);
    }
    const unlisted = [...byStem.keys()].filter((stem) => !listed.has(stem));
    if (unlisted.length > 0) {
      reading.notes.push(`ImageSets leaves out ${counted(unlisted.length, "image")}: ${firstFew(unlisted)}.`);
    }
    const splitsOf = (stem: string) => [...new Set(listed.get(stem)?.map(({ split }) => split))];
    const placed = [...byStem].flatMap(([stem, [entry]]) => splitsOf(stem).map((split) => ({ ...entry!, split })));
    return reading.draftOf(placed);
  },
};
