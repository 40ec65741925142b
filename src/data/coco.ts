/** Reads one COCO label file, and checks it against itself and the images on disk. */
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "../errors.js";
import { formatSize } from "../plan.js";
import { findImageFolder } from "./coco-layout.js";
import type { LabelledBox, Split } from "./dataset.js";
import { isFile } from "./files.js";
import { Problems } from "./problems.js";

/** The `info` of a label file whose frames were drawn by a program. */
export const SYNTHETIC_MARK = { synthetic: true } as const;

const id = z.union([z.number(), z.string()], "expected a number or a text");
const quotedNumber = z.string().trim().min(1).transform(Number).pipe(z.number());
const number = z.union([z.number(), quotedNumber], "expected a number");
const side = number.pipe(z.int("expected a whole number").positive("expected a number above 0"));
const flag = z.union([z.boolean(), z.literal([0, 1]).transform(Boolean), z.stringbool()], "expected 0 or 1");

const cocoFile = z.object({
  info: z.object({ synthetic: z.boolean() }).catch({ synthetic: false }),
  categories: z.array(z.object({ id, name: id.transform((name) => `${name}`.trim()), supercategory: id.nullish() })),
  images: z
    .array(z.object({ id, file_name: z.string(), width: side, height: side }))
    .min(1, "expected at least one image"),
  annotations: z.array(
    z.object({
      id: id.nullish(),
      image_id: id,
      category_id: id,
      bbox: z.tuple([number, number, number, number], "expected [x, y, width, height]"),
      iscrowd: flag.nullish(),
    }),
  ),
});
type CocoFile = z.infer<typeof cocoFile>;

async function parseCoco(source: string): Promise<CocoFile> {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(await readFile(source)));
  } catch (error) {
    throw new UserError(`cannot read ${source} as UTF-8 JSON: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
  const parsed = cocoFile.safeParse(json);
  if (parsed.success) return parsed.data;

  const problems = new Problems(source);
  for (const { path, message } of parsed.error.issues) {
    if (path.length === 0) {
      throw new UserError(`${source} is not a COCO label file`, "It must hold images, annotations and categories.");
    }
    problems.add("missing or malformed field", `${z.core.toDotPath(path)}: ${message.replace("Invalid input: ", "")}`);
  }
  throw problems.toError();
}

/** Each id's position in its list. Ids are compared as text, so 7 and "7" are one id. */
function indexById(file: CocoFile, list: Exclude<keyof CocoFile, "info">, problems: Problems): Map<string, number> {
  const positions = new Map<string, number>();
  file[list].forEach(({ id }, index) => {
    if (id === undefined || id === null) return;
    const first = positions.get(`${id}`);
    if (first === undefined) positions.set(`${id}`, index);
    else problems.add("duplicate id", `${list}[${index}] has id ${JSON.stringify(id)}, as ${list}[${first}] does`);
  });
  return positions;
}

/** Roboflow adds a category that is only the others' parent. */
function withoutUnusedParent({ categories, annotations }: CocoFile): CocoFile["categories"] {
  return categories.filter(
    ({ id, name, supercategory }) =>
      supercategory !== "none" ||
      !categories.some((other) => other.supercategory === name) ||
      annotations.some((annotation) => `${annotation.category_id}` === `${id}`),
  );
}

/** Each image's boxes, as labelled: one that is partly over the edge is not clipped, since AP would change. */
function boxesByImage(file: CocoFile, problems: Problems): LabelledBox[][] {
  const imageIndex = indexById(file, "images", problems);
  const labels = indexById(file, "categories", problems);
  indexById(file, "annotations", problems);

  const boxes = file.images.map((): LabelledBox[] => []);
  file.annotations.forEach(({ image_id, category_id, bbox, iscrowd }, index) => {
    const report = (kind: string, detail: string) => problems.add(kind, `annotations[${index}] has ${detail}`);
    const position = imageIndex.get(`${image_id}`);
    const label = labels.get(`${category_id}`);
    if (label === undefined) report("label with no category", `category_id ${JSON.stringify(category_id)}`);
    if (position === undefined) return report("label with no image", `image_id ${JSON.stringify(image_id)}`);

    const image = file.images[position]!;
    const [x, y, width, height] = bbox;
    if (width <= 0 || height <= 0) {
      report("box with no area", `bbox [${bbox.join(", ")}] in ${image.file_name}`);
    } else if (x >= image.width || y >= image.height || x + width <= 0 || y + height <= 0) {
      report("box outside its image", `bbox [${bbox.join(", ")}] in ${image.file_name}, which is ${formatSize(image)}`);
    } else if (label !== undefined) {
      boxes[position]!.push({ box: [x, y, x + width, y + height], label, crowd: iscrowd ?? false });
    }
  });
  return boxes;
}

async function imagePaths(source: string, { images }: CocoFile, problems: Problems): Promise<string[]> {
  const names = images.map((image) => image.file_name.replaceAll("\\", "/"));
  const folder = await findImageFolder(source, names);
  const paths = names.map((name) => resolve(folder, name));
  const found = await Promise.all(paths.map(isFile));
  paths.forEach((path, index) => {
    if (!found[index]) problems.add("missing image file", `images[${index}]: ${path}`);
  });
  return paths;
}

export async function readCoco(source: string, name: string): Promise<Split> {
  const parsed = await parseCoco(source);
  const file = { ...parsed, categories: withoutUnusedParent(parsed) };
  const problems = new Problems(source);
  const boxes = boxesByImage(file, problems);
  const paths = await imagePaths(source, file, problems);
  problems.throwIfAny();
  return {
    name,
    source,
    classes: file.categories.map((category) => category.name),
    categoryIds: file.categories.map((category) => category.id),
    images: file.images.map(({ id, width, height }, at) => ({
      id,
      path: paths[at]!,
      width,
      height,
      boxes: boxes[at]!,
    })),
    synthetic: file.info.synthetic,
    notes: [],
  };
}
