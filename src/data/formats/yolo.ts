/** YOLO: a text file an image, whose rows are a class and a box's centre and size, or a polygon, in fractions. */
import { readFileSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import type { Box } from "../dataset.js";
import { mapFiles } from "../files.js";
import { counted, firstFew } from "../lists.js";
import { folded, isImage, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import type { Category, DraftBox, Entry, Format, Reading } from "./reading.js";
import { boxAround, linesOf, numbersOf } from "./syntax.js";
import { isDarknetData, isYaml, readYoloLayout, type ImageSet, type YoloLayout } from "./yolo-layout.js";

/** A box may be a little over the edge, but no fraction is this large. */
const LARGEST_FRACTION = 1.5;
const ROW = /^[ \t]*\d+(\.0*)?([ \t]+[-+]?[\d.,]+(e[-+]?\d+)?){4}/im;

/** The last `images` in a folder's path becomes `labels`. Otherwise labels lie beside their images. */
function labelFoldersOf(imageFolder: string): string[] {
  const parts = imageFolder.split(sep);
  const role = parts.findLastIndex((part) => /^(images|jpegimages)$/i.test(part));
  return [role === -1 ? join(imageFolder, "labels") : parts.with(role, "labels").join(sep), imageFolder];
}

function boxOf(values: readonly number[], at: Place, keyPoints: boolean, { problems }: Reading): Box | undefined {
  const isPolygon = !keyPoints && values.length >= 6 && values.length % 2 === 0;
  if (!isPolygon && values.length !== 4 && !(keyPoints && values.length > 4)) {
    const cause = values.length === 5 ? "; a sixth is a score, as in a detector's output" : "";
    const message = `expected a class and 4 numbers, or a polygon, but the row has ${counted(values.length + 1, "field")}`;
    return problems.error("malformed label", at, message + cause);
  }
  const large = (isPolygon ? values : values.slice(0, 4)).find((value) => value > LARGEST_FRACTION);
  if (large !== undefined) {
    const hint = "YOLO labels run from 0 to 1: divide by the image's width and height.";
    return problems.error("pixels where fractions belong", at, `${large} is not between 0 and 1`, hint);
  }
  const [x, y, width, height] = values as [number, number, number, number];
  return isPolygon ? boxAround(values) : [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
}

class LabelReader {
  readonly categories: Map<number, Category>;
  /** Each label file in use, with its image. */
  private readonly imageOf = new Map<string, string>();
  private readonly labelFolders = new Map<string, string[]>();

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
    const [folder, name] = [dirname(image), `${stemOf(image)}.txt`];
    if (!this.labelFolders.has(folder)) this.labelFolders.set(folder, labelFoldersOf(folder));
    for (const labels of this.labelFolders.get(folder)!) {
      const found = this.reading.folders.find(labels + sep + name);
      if (found) return found;
    }
    return undefined;
  }

  async read(image: string, split = this.reading.placeOf(image).split): Promise<Entry> {
    const { reading } = this;
    const file = this.labelFileOf(image);
    if (!file) {
      reading.labelFiles.missing++;
      reading.problems.warn("missing label file", { file: image, split }, "it has no labels");
      return { at: { file: image, split }, file: image, split, boxes: [], unlabelled: "listed" };
    }
    const rival = this.imageOf.get(file) ?? image;
    if (rival !== image) {
      const message = `it fits both ${reading.nameOf(rival)} and ${reading.nameOf(image)}`;
      reading.problems.error("ambiguous image name", { file, split }, message);
    }
    this.imageOf.set(file, image);

    const text = await reading.text({ file, split });
    const rows = linesOf(text ?? "");
    if (text !== undefined && rows.length === 0) reading.labelFiles.empty++;
    const boxes = rows.flatMap(({ line, text }): DraftBox[] => {
      const at = { file, line, split };
      const numbers = numbersOf(text.split(/\s+/), at, reading);
      const box = numbers && boxOf(numbers.slice(1), at, this.layout.keyPoints ?? false, reading);
      const category = box && this.categoryOf(numbers[0]!, at);
      return category ? [{ at, box, category }] : [];
    });
    return { at: { file, split }, file: image, split, boxes };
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
        const text = (await this.reading.text(at)) ?? "";
        if (stems.has(folded(stemOf(file)))) unlisted.push(this.reading.nameOf(file));
        else if (ROW.test(text)) problems.error("label with no image", at, `there is no image called ${stemOf(file)}`);
      }
    }
    if (unlisted.length > 0) notes.push(`No list has the images of ${firstFew(unlisted)}, so they are left out.`);
  }
}

/** Other tools keep YAML files beside their data too. */
function describesData(file: string): boolean {
  if (/^data(set)?\.ya?ml$/i.test(basename(file))) return true;
  try {
    return /^\uFEFF?(train|names) *[:=]/m.test(readFileSync(file, "utf8"));
  } catch {
    return false;
  }
}

export const yolo: Format = {
  name: "YOLO",
  ending: /\.txt$/i,
  signature: ROW,
  fractions: true,
  manifests({ folders, root }) {
    const files = folders.entriesOf(root);
    const [yamls, darknets] = [isYaml, isDarknetData].map((isKind) => files.filter(isKind).filter(describesData));
    const usual = yamls!.filter((file) => folded(stemOf(file)) === "data");
    return [usual, yamls!, darknets!].find((found) => found.length > 0) ?? [];
  },
  async read(files, reading) {
    const layout = await readYoloLayout(files, reading);
    if (!layout) return [];
    const labels = new LabelReader(layout, reading);
    const sets = await Promise.all(
      layout.sets.map(({ images, split }) => mapFiles(images, (image) => labels.read(image, split))),
    );
    sets.forEach((entries, index) => {
      if (entries.length === 0 || entries.some(({ unlabelled }) => !unlabelled)) return;
      const { split, folder = dirname(entries[0]!.file) } = layout.sets[index]!;
      if (sets.flat().some((entry) => entry.split === split && !entry.unlabelled)) return;
      const message = `none of its images has a label file in ${reading.nameOf(labelFoldersOf(folder)[0]!)} or beside it`;
      reading.problems[split === "test" ? "warn" : "error"]("split with no labels", { file: folder, split }, message);
    });
    await labels.reportUnused(layout.sets);
    const categories = [...labels.categories].sort(([a], [b]) => a - b).map(([, category]) => category);
    return [{ source: layout.source, categories, entries: sets.flat() }];
  },
};
