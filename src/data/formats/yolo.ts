/** YOLO: a text file an image, whose rows are a class and a box's centre and size, or a polygon, in fractions. */
import { dirname, join, sep } from "node:path";
import { firstFew, groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { mapFiles } from "../../system/files.js";
import { folded, pairingKey, stemOf, withoutUploadPrefix } from "../names.js";
import type { Place } from "../problems.js";
import type { Category, DraftBox, Entry, Format, Reading } from "./reading.js";
import { fieldsOf, numbersOf, readLines, rowsOf, toNumber } from "./syntax.js";
import { findDescriptions, readYoloLayout, type ImageSet, type YoloLayout } from "./yolo-layout.js";
import { boxOfRow, LARGEST_FRACTION } from "./yolo-rows.js";

/** The last `images` in a folder's path becomes `labels`. Otherwise labels lie beside their images. */
function labelFoldersOf(imageFolder: string): string[] {
  const parts = imageFolder.split(sep);
  const role = parts.findLastIndex((part) => /^(images|jpegimages)$/i.test(part));
  return [role === -1 ? join(imageFolder, "labels") : parts.with(role, "labels").join(sep), imageFolder];
}

const lacksFile = ({ unlabelled }: Entry) => unlabelled;

class LabelReader {
  readonly categories: Map<number, Category>;
  /** Each label file in use, with its image. */
  private readonly imageOf = new Map<string, string>();
  private byKey?: Map<string, string[]>;

  constructor(
    private readonly layout: YoloLayout,
    private readonly reading: Reading,
  ) {
    this.categories = new Map(layout.categories?.map((category) => [Number(category.id), category]));
  }

  private categoryOf(id: number, at: Place): Category | undefined {
    if (!this.layout.categories && Number.isSafeInteger(id) && id >= 0 && !this.categories.has(id)) {
      this.categories.set(id, { id, name: `${id}` });
    }
    if (this.categories.has(id)) return this.categories.get(id);
    const known = [...this.categories.values()].map((category) => `${category.id} (${category.name})`);
    return this.reading.problems.error("label with no category", at, `class ${id} is not among ${firstFew(known)}`);
  }

  private labelFileOf(image: string): string | undefined {
    const files = labelFoldersOf(dirname(image)).map((folder) => `${folder}${sep}${stemOf(image)}.txt`);
    const usual = files.map((file) => this.reading.folders.find(file)).find(Boolean);
    if (usual) return usual;
    // Other tools call the two folders otherwise, and Label Studio names a label file as it stored the picture.
    const { reading } = this;
    const asPictured = (file: string) => {
      const stem = isImage(stemOf(file)) ? stemOf(stemOf(file)) : stemOf(file);
      return join(dirname(file), `${reading.hasPictureCalled(stem) ? stem : withoutUploadPrefix(stem)}.txt`);
    };
    const texts = () => reading.files.filter((file) => yolo.ending.test(file));
    this.byKey ??= groupBy(texts(), (file) => pairingKey(reading.nameOf(asPictured(file))));
    const [only, another] = this.byKey.get(pairingKey(reading.nameOf(image))) ?? [];
    return another ? undefined : only;
  }

  async read(image: string, split = this.reading.placeOf(image).split): Promise<Entry[]> {
    const { reading } = this;
    const file = this.labelFileOf(image);
    if (!file && /\.bmp$/i.test(image)) {
      const message = "it has no label file, and BMP cannot be decoded";
      return reading.problems.warn("file not read", { file: image, split }, message) ?? [];
    }
    if (!file) return [reading.bare(image, split)];
    const rival = this.imageOf.get(file) ?? image;
    if (rival !== image) {
      const message = `it fits both ${reading.nameOf(rival)} and ${reading.nameOf(image)}`;
      reading.problems.error("ambiguous image name", { file, split }, message);
    }
    this.imageOf.set(file, image);

    const rows = await readLines({ file, split }, reading);
    if (rows.length === 0) reading.labelFiles.empty++;
    const boxes = rows.flatMap(({ at, text }): DraftBox[] => {
      const numbers = numbersOf(fieldsOf(text), at, reading);
      const box = numbers && boxOfRow(numbers.slice(1), at, this.layout.keyPoints ?? false, reading);
      const category = box && this.categoryOf(numbers[0]!, at);
      return category ? [{ at, box, category }] : [];
    });
    return [{ at: { file, split }, file: image, split, boxes }];
  }

  /** A folder of images may seem to have no label files only because they lie somewhere else. */
  async reportMisplaced(entries: readonly Entry[]): Promise<void> {
    const { reading } = this;
    const bare = [...groupBy(entries, ({ file }) => dirname(file))].filter(([, own]) => own.every(lacksFile));
    if (bare.length === 0) return;
    const keyOf = (file: string) => pairingKey(reading.nameOf(file));
    const files = reading.folders.walk(reading.root);
    const pictured = new Set(files.filter(isImage).map(keyOf));
    const spare = groupBy(
      files.filter((file) => /\.txt$/i.test(file) && !this.imageOf.has(file)),
      (file) => folded(stemOf(file)),
    );
    for (const [folder, own] of bare) {
      const matches = own.flatMap(({ file: image }) =>
        (spare.get(folded(stemOf(image))) ?? []).filter(
          (file) => keyOf(file) === keyOf(image) || !pictured.has(keyOf(file)),
        ),
      );
      const [file] = await reading.filesIn(yolo, matches);
      if (!file) continue;
      const [images, labels] = [folder, labelFoldersOf(folder)[0]!].map((path) => reading.nameOf(path));
      const [at, message] = [
        { file, split: own[0]!.split },
        `it fits an image in ${images}, whose labels belong in ${labels}`,
      ];
      reading.problems.error("misplaced label file", at, message, "Move that folder's label files there.");
    }
  }

  /** Label files that no image has claimed: broken where a whole folder is meant, and passed over by a list. */
  async reportUnused(sets: readonly ImageSet[]): Promise<void> {
    const { folders, problems, notes } = this.reading;
    const seen = new Set(this.imageOf.keys());
    const unlisted: string[] = [];
    for (const { split, folder, images } of sets) {
      const imageFolders = folder ? [folder] : [...new Set(images.map(dirname))];
      const near = imageFolders
        .flatMap(labelFoldersOf)
        .flatMap((labels) => (folder ? folders.walk(labels) : folders.entriesOf(labels)));
      const stems = new Set(near.filter((file) => !folder && isImage(file)).map((file) => folded(stemOf(file))));
      for (const file of near.filter((file) => /\.txt$/i.test(file))) {
        if (seen.has(file)) continue;
        seen.add(file);
        const at = { file, split: split ?? this.reading.placeOf(file).split };
        if (stems.has(folded(stemOf(file)))) unlisted.push(this.reading.nameOf(file));
        else if (this.reading.isSeen(file) && hasRows(await this.reading.headOf(file), file)) {
          problems.error("label with no image", at, `there is no image called ${stemOf(file)}`);
        }
      }
    }
    if (unlisted.length > 0) notes.push(`No list has the images of ${firstFew(unlisted)}, so they are left out.`);
  }
}

/** Some row is a class and fractions. With `inPixels`, it may be a class and any four numbers. */
function hasRows(head: string, file: string, inPixels = false): boolean {
  return rowsOf(head, { file }).some(({ text }) => {
    const [label, ...values] = fieldsOf(text).map(toNumber);
    if (!Number.isInteger(label) || values.length < 4 || values.includes(NaN)) return false;
    const box = values.slice(0, 4);
    return (
      (box.every((value) => value <= LARGEST_FRACTION) && !box.every(Number.isInteger)) ||
      (inPixels && values.length === 4)
    );
  });
}

export const yolo: Format = {
  name: "YOLO",
  key: "yolo",
  ending: /\.txt$/i,
  recognises(head, file, reading) {
    const isPictured = reading.hasPictureCalled(stemOf(file));
    return hasRows(head, file, isPictured) || (isPictured && head.trim() === "");
  },
  fractions: true,
  manifests: ({ folders, root }) => findDescriptions(folders.entriesOf(root)),
  async read(files, reading) {
    const layout = await readYoloLayout(files, reading);
    if (!layout) return [];
    const labels = new LabelReader(layout, reading);
    const sets = await Promise.all(
      layout.sets.map(async ({ images, split }) =>
        (await mapFiles(images, (image) => labels.read(image, split))).flat(),
      ),
    );
    sets.forEach((entries, index) => {
      if (entries.length === 0 || !entries.every(lacksFile)) return;
      const { split, folder = dirname(entries[0]!.file) } = layout.sets[index]!;
      if (sets.flat().some((entry) => entry.split === split && !lacksFile(entry))) return;
      const message = `none of its images has a label file in ${reading.nameOf(labelFoldersOf(folder)[0]!)} or beside it`;
      const isNeeded = split !== "test" && reading.options.unlabelled !== "empty";
      if (isNeeded) reading.problems.error("split with no labels", { file: folder, split }, message);
    });
    await labels.reportMisplaced(sets.flat());
    await labels.reportUnused(layout.sets);
    const categories = [...labels.categories].sort(([a], [b]) => a - b).map(([, category]) => category);
    return [{ source: layout.source, categories, entries: sets.flat() }];
  },
};
