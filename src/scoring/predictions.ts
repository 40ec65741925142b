/** Reads any detector's results in COCO's form: a list of `image_id`, `category_id`, `bbox` and `score`. */
import { z } from "zod";
import { UserError } from "../base/errors.js";
import { findClass, quoted } from "../data/classes.js";
import type { Split } from "../data/dataset.js";
import { imageFinder } from "../data/image-finder.js";
import { stemOf } from "../data/names.js";
import { readJson } from "../system/text.js";
import type { Detection } from "../vision/model.js";

const EXAMPLE = 'Each entry looks like {"image_id": 1, "category_id": 1, "bbox": [x, y, width, height], "score": 0.9}.';

const number = z.preprocess(
  (value) => (typeof value === "string" && value.trim() !== "" ? Number(value) : value),
  z.number("must be a number"),
);
const length = number.refine((value) => value >= 0, "is a size, and must not be negative");
const id = z.union([z.number(), z.string()], "must be a number or a string");
const entrySchema = z.object(
  {
    image_id: id,
    category_id: id,
    bbox: z
      .array(z.unknown(), "must be four numbers")
      .length(4)
      .pipe(z.tuple([number, number, length, length])),
    score: number,
  },
  "must be an object",
);

/** What `detect --coco` adds to an entry. It knew no label file, so these count and its ids do not. */
const wordsSchema = z.object({ source: z.string(), frame: number, class: z.string() });

async function entriesOf(file: string): Promise<unknown[]> {
  const entries = await readJson(file, (content) => z.array(z.unknown()).safeParse(content).data);
  if (!entries) throw new UserError(`${file} is not a list of COCO results`, EXAMPLE);
  return entries;
}

/** For footage with no target, which has no classes of its own. */
export async function classesOfResults(file: string): Promise<Pick<Split, "classes" | "categoryIds">> {
  const naming = z.object({ category_id: id, class: z.string().optional() });
  const named = (await entriesOf(file)).flatMap((entry) => naming.safeParse(entry).data ?? []);
  const ids = new Map(named.map((entry) => [entry.class ?? String(entry.category_id), entry.category_id]));
  return { classes: [...ids.keys()], categoryIds: [...ids.values()] };
}

/** One list for each of the split's images, in the file's order. Results for `unlabelled` files are not scored. */
export async function readPredictions(file: string, split: Split & { readonly unlabelled?: readonly string[] }) {
  const { images, classes, unlabelled = [] } = split;
  const detections = images.map((): Detection[] => []);
  const listOf = new Map<string, Detection[]>([
    ...unlabelled.map((name): [string, Detection[]] => [stemOf(name).replace(/^0+(?=\d+$)/, ""), []]),
    ...images.map(({ id }, index): [string, Detection[]] => [String(id), detections[index]!]),
  ]);
  const labelOf = new Map(split.categoryIds.flatMap((id, label) => (id === undefined ? [] : [[String(id), label]])));

  const entries = await entriesOf(file);
  const words = entries.map((entry) => wordsSchema.safeParse(entry).data);
  const findImage = imageFinder({ ...split, images: [...images, ...unlabelled.map((name) => ({ name }))] });
  const takesAnyName = split.nameless === true && words.every((own) => own?.class === words[0]?.class);
  const labelCalled = (name: string) => (takesAnyName ? 0 : findClass(classes, name));

  entries.forEach((entry, index) => {
    const fault = (problem: string, hint: string) => new UserError(`${file}, entry ${index + 1}: ${problem}`, hint);
    const parsed = entrySchema.safeParse(entry);
    if (!parsed.success) {
      const { path, message } = parsed.error.issues[0]!;
      throw fault(`${z.core.toDotPath(path) || "it"} ${message}`, EXAMPLE);
    }
    const { image_id, category_id, bbox, score } = parsed.data;
    const [x, y, width, height] = bbox;
    const box = [x, y, x + width, y + height] as const;
    const own = words[index];
    if (own) {
      const [image, label] = [findImage(own.source, own.frame), labelCalled(own.class)];
      if (!image) throw fault(`${own.source} is not in ${split.source}`, "To score another split, give --split.");
      if (label === -1)
        throw fault(
          `the class ${quoted([own.class])} is not in ${split.source}`,
          `It has ${quoted(classes)}; --map gives them other names.`,
        );
      if (image.index !== undefined) detections[image.index]?.push({ box, score, label });
      return;
    }
    const list = listOf.get(String(image_id));
    if (list === undefined) {
      const hint = `The results must use the ids of the "${split.name}" split. To score another, give --split.`;
      throw fault(`image_id ${JSON.stringify(image_id)} is not in ${split.source}`, hint);
    }
    const label = labelOf.get(String(category_id));
    if (label === undefined) {
      const known = [...labelOf].map(([id, label]) => `${id} (${split.classes[label]})`).join(", ");
      throw fault(`category_id ${JSON.stringify(category_id)} is not in ${split.source}`, `Its ids are ${known}.`);
    }
    list.push({ box, score, label });
  });
  return detections;
}
