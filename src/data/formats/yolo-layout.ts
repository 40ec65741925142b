/** Which images and classes a YOLO data set has: by data.yaml, by Darknet's lists, or by its folders alone. */
import { basename, dirname, join, posix, resolve, sep } from "node:path";
import { z } from "zod";
import { counted } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { folded, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import type { Category, Reading } from "./reading.js";
import { checked, linesOf, readYaml } from "./syntax.js";

export interface ImageSet {
  readonly split?: string;
  readonly images: readonly string[];
  /** Set when the images are all that a folder holds. */
  readonly folder?: string;
}

export interface YoloLayout {
  readonly source: string;
  readonly sets: readonly ImageSet[];
  /** Absent when nothing names the classes. */
  readonly categories?: readonly Category[];
  /** Rows go on after the box, with key points. */
  readonly keyPoints?: boolean;
}

const paths = z.union([z.string(), z.array(z.string())], "expected a path or a list of paths").nullish();
const dataYaml = z.object(
  {
    path: z.string().nullish(),
    train: paths,
    val: paths,
    valid: paths,
    validation: paths,
    test: paths,
    names: z
      .union([z.array(z.string()), z.record(z.string().regex(/^\d{1,9}$/), z.string())], "expected a list of classes")
      .nullish(),
    kpt_shape: z.unknown().optional(),
  },
  "expected train, val and names",
);

export const isYaml = (file: string) => /\.ya?ml$/i.test(file);
export const isDarknetData = (file: string) => /\.data$/i.test(file);
export const isImageList = (file: string) => /\.txt$/i.test(file) && splitCalled(stemOf(file)) !== undefined;
const isClassList = (file: string) => /\.(names|labels)$|^classes\.txt$/i.test(basename(file));

async function readClassList(file: string | undefined, reading: Reading): Promise<Category[] | undefined> {
  const text = file && (await reading.text({ file }));
  return text ? linesOf(text).map((row, id) => ({ id, name: row.text })) : undefined;
}

async function readImageList(at: Place, bases: readonly string[], reading: Reading): Promise<ImageSet> {
  const images = new Map<string, string>();
  const from = [...new Set([dirname(at.file), ...bases, join(reading.root, "images")])];
  for (const { line, text } of linesOf((await reading.text(at)) ?? "")) {
    const image = reading.folders.locate(from, text);
    const earlier = image && images.get(image);
    if (!image) reading.problems.error("missing image file", { ...at, line }, `there is no ${text}`);
    else if (!earlier) images.set(image, text);
    else if (earlier === text) reading.problems.warn("image listed twice", { ...at, line }, `${text} is used once`);
    else reading.problems.error("ambiguous image name", { ...at, line }, `${text} and ${earlier} lead to one file`);
  }
  return { split: at.split, images: [...images.keys()] };
}

/** Each folder or list in use, and how it was first named. */
type Claims = Map<string, { readonly written: string; readonly split?: string }>;

/** Whether two paths may have meant one place when they were written. */
function mayBeSame(first: string, second: string): boolean {
  const tidy = (path: string) => posix.join("/", folded(path.trim()).replaceAll("\\", "/"), "/");
  return tidy(first).endsWith(tidy(second)) || tidy(second).endsWith(tidy(first));
}

/** Roboflow names its valid and test folders even when it exports none. */
const isOptional = (written: string, { split }: Place) =>
  split === "test" || (split === "val" && /(^|\/)valid\/images$/.test(written));

/** `written` is a folder of images or a list of them. */
async function readSet(
  written: string,
  at: Place,
  bases: readonly string[],
  claims: Claims,
  reading: Reading,
): Promise<ImageSet[]> {
  const isList = /\.txt$/i.test(written.trim());
  const found = reading.folders.locate(bases, written, isList ? "file" : "folder");
  // Without the part that names the split, what is left of `val/images` is some other folder.
  const part = written.split(/[\\/]/).slice(-2).findLast(splitCalled);
  const lost =
    part &&
    !found
      ?.split(sep)
      .slice(-2)
      .some((own) => splitCalled(own) === splitCalled(part));
  if (!found || (lost && !isList)) {
    reading.problems[isOptional(written, at) ? "warn" : "error"](
      "missing folder or list",
      at,
      `there is no ${written}`,
    );
    return [];
  }
  const earlier = claims.get(found);
  if (earlier && !mayBeSame(earlier.written, written)) {
    const message = `${written} and ${earlier.written} both lead to ${reading.nameOf(found)}`;
    return reading.problems.error("ambiguous folder or list", at, message, "Give the paths as they are now.") ?? [];
  }
  if (earlier && earlier.split === at.split) {
    return reading.problems.warn("image listed twice", at, `${written} is used once`) ?? [];
  }
  claims.set(found, { written, split: at.split });
  const set = isList
    ? await readImageList({ file: found, split: at.split }, bases, reading)
    : { split: at.split, images: reading.folders.walk(found).filter(isImage), folder: found };
  if (set.images.length === 0) reading.problems.warn("split with no images", at, `${written} has none`);
  return [set];
}

async function readDataYaml(file: string, reading: Reading): Promise<YoloLayout | undefined> {
  const yaml = await readYaml({ file }, reading);
  const config = yaml && checked(dataYaml, yaml.value, { file }, reading);
  if (!config) return undefined;
  const stated = config.path
    ? reading.folders.find(resolve(dirname(file), config.path.slice(0, 1024).replaceAll("\\", "/")), "folder")
    : undefined;
  const moved = config.path ? reading.folders.locate([dirname(file)], config.path, "folder") : undefined;
  const bases = [...new Set([stated ?? dirname(file), dirname(file), moved ?? dirname(file)])];

  const sets: ImageSet[] = [];
  const claims: Claims = new Map();
  for (const key of ["train", "val", "valid", "validation", "test"] as const) {
    const at = { file, line: yaml.lineOf(key), split: splitCalled(key) };
    for (const written of [config[key] ?? []].flat().filter((path) => !/^(null|~|none)?$/i.test(path))) {
      sets.push(...(await readSet(written, at, bases, claims, reading)));
    }
  }
  const names =
    config.names && Object.entries(config.names).map(([id, name]) => ({ id: Number(id), name: name.trim() }));
  return { source: file, sets, categories: names ?? undefined, keyPoints: config.kpt_shape !== undefined };
}

/** Darknet's `obj.data`, whose paths start from wherever Darknet was run. */
async function readDarknetData(file: string, reading: Reading): Promise<YoloLayout> {
  const sets: ImageSet[] = [];
  const claims: Claims = new Map();
  let categories: Category[] | undefined;
  for (const { line, text } of linesOf((await reading.text({ file })) ?? "")) {
    const [key, value] = [text.split("=")[0]!.trim(), text.slice(text.indexOf("=") + 1).trim()];
    const at = { file, line, split: splitCalled(key) };
    if (at.split) sets.push(...(await readSet(value, at, [dirname(file)], claims, reading)));
    if (key !== "names") continue;
    const names = reading.folders.locate([dirname(file)], value);
    if (!names) reading.problems.error("missing folder or list", at, `there is no ${value}`);
    categories = await readClassList(names, reading);
  }
  return { source: file, sets, categories };
}

async function readBareLayout(files: readonly string[], reading: Reading): Promise<YoloLayout> {
  const classLists = reading.files.filter(isClassList);
  const [categories, ...others] = await Promise.all(classLists.map((file) => readClassList(file, reading)));
  const differing = others.findIndex(
    (other) => JSON.stringify(other).toLowerCase() !== JSON.stringify(categories).toLowerCase(),
  );
  if (differing !== -1) {
    const message = `its classes differ from those of ${reading.nameOf(classLists[0]!)}`;
    reading.problems.error("ambiguous label file", { file: classLists[differing + 1]! }, message);
  }

  const lists = files.filter((file) => isImageList(file) && dirname(file) === reading.root);
  const places = lists.map((file) => ({ file, split: reading.loneFile ? undefined : splitCalled(stemOf(file)) }));
  const sets = await Promise.all(places.map((at) => readImageList(at, [], reading)));
  if (sets.length === 0) sets.push({ images: reading.files.filter(isImage), folder: reading.root });
  return { source: reading.root, sets, categories };
}

export async function readYoloLayout(files: readonly string[], reading: Reading): Promise<YoloLayout | undefined> {
  const [config, ...rivals] = files.filter((file) => isYaml(file) || isDarknetData(file));
  if (!config) return readBareLayout(files, reading);
  if (rivals.length === 0) return isYaml(config) ? readDataYaml(config, reading) : readDarknetData(config, reading);
  const message = `${counted(rivals.length + 1, "file")} describe the data set, such as ${reading.nameOf(rivals[0]!)}`;
  return reading.problems.error("ambiguous label file", { file: config }, message, "Give the path of the one to use.");
}
