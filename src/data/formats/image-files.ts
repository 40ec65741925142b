/** What the formats share that have a label file an image, and may name that image inside it. */
import { basename, dirname } from "node:path";
import { pMapIterable } from "p-map";
import { firstFew, groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { cameraOf, folded, pairingKey, stemOf, withoutUploadPrefix } from "../names.js";
import type { Place } from "../problems.js";
import type { Entry, Format, Reading } from "./reading.js";

export interface ImageLabels extends Pick<Entry, "boxes" | "size"> {
  /** The image's path, as the label file has it. */
  readonly written?: string;
}

/**
 * Returns a function that finds a label file's image, or one for each camera. The name inside the file is often
 * stale, so it counts only in a folder where no label file is named as an image is, or to choose between several.
 */
function imageFinder(files: readonly string[], reading: Reading) {
  const byPath = groupBy(reading.pictures, (image) => pairingKey(reading.nameOf(image)));
  const byStem = groupBy(reading.pictures, (image) => folded(stemOf(image)));
  const pairedByName = new Set(files.filter((file) => byStem.has(folded(stemOf(file)))).map(dirname));
  const passedOver = reading.files.filter((file) => isImage(file) && !byStem.has(folded(stemOf(file))));
  const masks = new Map(passedOver.map((file) => [folded(stemOf(file)), reading.nameOf(file)]));

  return (at: Place, written = ""): string[] => {
    const [stem, [stated = "", statedFolder]] = [stemOf(at.file), folded(written).split(/[\\/]/).reverse()];
    const inSplit = (name: string) =>
      byStem
        .get(folded(name))
        ?.filter((image) => [undefined, at.split].includes(reading.placeOf(image).split) || !at.split);
    const asStated = pairedByName.has(dirname(at.file))
      ? undefined
      : inSplit(isImage(stated) ? stemOf(stated) : stated);
    const near = byPath.get(pairingKey(reading.nameOf(at.file)));
    const choices = near ?? inSplit(stem) ?? asStated ?? inSplit(withoutUploadPrefix(stem)) ?? [];
    const cameras = new Set(choices.flatMap((image) => cameraOf(reading.nameOf(image)) ?? []));
    if (choices.length === 1 || (cameras.size > 0 && cameras.size === choices.length)) return choices;

    const named = choices.filter((image) => folded(basename(image)) === stated);
    const placed = choices.filter((image) => folded(basename(dirname(image))) === statedFolder);
    const only = [named, placed].find(({ length }) => length === 1);
    if (only) return only;
    const [names, mask] = [choices.map((image) => reading.nameOf(image)), masks.get(folded(stem))];
    if (names.length > 1) return reading.problems.error("ambiguous image name", at, `it fits ${firstFew(names)}`) ?? [];
    const message = `there is no image called ${stem}${mask ? `, but for ${mask}, which is a mask` : ""}`;
    const hint = "Give the folder that holds both the labels and the pictures.";
    return reading.problems.error("label with no image", at, message, hint) ?? [];
  };
}

/** A format's `read`. Files are parsed several at once, but taken in order, so classes are numbered alike each time. */
export function fileAnImage<T>(
  parse: (at: Place, reading: Reading) => Promise<T | undefined>,
  labelsIn: (parsed: T, at: Place, reading: Reading) => ImageLabels | undefined,
): Format["read"] {
  return async (files, reading) => {
    const [findImages, entries] = [imageFinder(files, reading), new Map<string, Entry>()];
    const places = files.map((file) => reading.placeOf(file));
    const all = pMapIterable(places, async (at) => ({ at, parsed: await parse(at, reading) }), { concurrency: 64 });
    for await (const { at, parsed } of all) {
      const labels = parsed === undefined ? undefined : labelsIn(parsed, at, reading);
      if (!labels) continue;
      const { boxes, size, written } = labels;
      if (boxes.length === 0) reading.labelFiles.empty++;
      for (const file of findImages(at, written)) {
        const rival = entries.get(file)?.at.file;
        if (rival) reading.problems.error("ambiguous image name", at, `${reading.nameOf(rival)} has the same image`);
        else entries.set(file, { at, file, size, boxes, split: at.split ?? reading.placeOf(file).split });
      }
    }
    // An image whose label file is broken does not lack one.
    const keyOf = (file: string) => pairingKey(reading.nameOf(file));
    const paired = new Set(files.map(keyOf));
    const bare = reading.pictures.filter((image) => !entries.has(image) && !paired.has(keyOf(image)));
    return reading.draftOf([...entries.values(), ...(reading.loneFile ? [] : bare.map((file) => reading.bare(file)))]);
  };
}
