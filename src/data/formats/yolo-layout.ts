/** Which images and classes a YOLO data set has: by data.yaml, by Darknet's lists, or by its folders alone. */
import { readFileSync } from "node:fs";
import { basename, dirname, join, posix, resolve, sep } from "node:path";
import { z } from "zod";
import { counted } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { decodeText } from "../../system/text.js";
import { folded, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { distinctFiles, type Category, type Reading } from "./reading.js";
import { anyCase, checked, isRecord, readLines, readYaml, rowsOf } from "./syntax.js";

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
const dataYaml = anyCase({
  path: z.string().nullish(),
  names: z
    .union([z.array(z.string()), z.record(z.string().regex(/^\d{1,9}$/), z.string())], "expected a list of classes")
    .nullish(),
  kpt_shape: z.unknown().optional(),
});

export const isYaml = (file: string) => /\.ya?ml$/i.test(file);
export const isDarknetData = (file: string) => /\.data$/i.test(file);
export const isImageList = (file: string) => /\.txt$/i.test(file) && splitCalled(stemOf(file)) !== undefined;
const isClassList = (file: string) => /\.(names|labels)$|^(classes|labels|names)\.txt$/i.test(basename(file));

/** Other tools keep YAML files beside their data too. */
function describesData(file: string): boolean {
  if (/^data(set)?\.ya?ml$/i.test(basename(file))) return true;
  try {
    return !/split/i.test(basename(file)) && /^(train|names) *[:=]/im.test(decodeText(readFileSync(file)));
  } catch {
    return false;
  }
}

/** The data.yaml among `files`, or else what does its work. */
export function findDescriptions(files: readonly string[]): string[] {
  const [yamls, darknets] = [isYaml, isDarknetData].map((isKind) => files.filter(isKind).filter(describesData));
  const usual = yamls!.filter((file) => folded(stemOf(file)) === "data");
  return [usual, yamls!, darknets!].find((found) => found.length > 0) ?? [];
}

async function readClassList(file: string | undefined, reading: Reading): Promise<Category[] | undefined> {
  const rows = file ? await readLines({ file }, reading) : [];
  return rows.length > 0 ? rows.map((row, id) => ({ id, name: row.text })) : undefined;
}

async function readImageList(list: Place, bases: readonly string[], reading: Reading): Promise<ImageSet> {
  const from = [...new Set([dirname(list.file), ...bases, join(reading.root, "images")])];
  const found = (await readLines(list, reading)).flatMap(({ at, text }) => {
    const file = reading.folders.locate(from, text);
    if (!file) reading.problems.error("missing image file", at, `there is no ${text}`);
    return file ? { at, file, written: text } : [];
  });
  return { split: list.split, images: distinctFiles(found, reading) };
}

/** Whether two paths may have meant one place when they were written. */
function mayBeSame(first: string, second: string): boolean {
  const tidy = (path: string) => posix.join("/", folded(path.trim()).replaceAll("\\", "/"), "/");
  return tidy(first).endsWith(tidy(second)) || tidy(second).endsWith(tidy(first));
}

/** Roboflow names its valid and test folders even when it exports none. */
const isOptional = (written: string, { split }: Place) =>
  split === "test" || (split === "val" && /(^|\/)valid\/images$/.test(written));

/** A folder of images or a list of them, as a file that describes the data set names it. */
type Named = Place & { readonly written: string };

async function readSets(places: readonly Named[], bases: readonly string[], reading: Reading): Promise<ImageSet[]> {
  const { problems, folders } = reading;
  const splitsIn = (path: string) => path.split(/[\\/]/).slice(-2).map(splitCalled);
  const claims = new Map<string, Named>();
  const sets: ImageSet[] = [];
  for (const at of places) {
    const { written, split } = at;
    const isList = /\.txt$/i.test(written.trim());
    const found = folders.locate(bases, written, isList ? "file" : "folder");
    const [named, earlier] = [splitsIn(written).findLast(Boolean), claims.get(found ?? "")];
    // Without the part that names the split, what is left of `val/images` is some other folder.
    if (!found || (named && !isList && !splitsIn(found).includes(named))) {
      problems[isOptional(written, at) ? "warn" : "error"]("missing folder or list", at, `there is no ${written}`);
    } else if (earlier && !mayBeSame(earlier.written, written)) {
      const message = `${written} and ${earlier.written} both lead to ${reading.nameOf(found)}`;
      problems.error("ambiguous folder or list", at, message, "Give the paths as they are now.");
    } else if (earlier && earlier.split === split) problems.warn("image listed twice", at, `${written} is used once`);
    else {
      claims.set(found, at);
      const set = isList
        ? await readImageList({ file: found, split }, bases, reading)
        : { split, images: reading.picturesAmong(folders.walk(found)), folder: found };
      if (set.images.length === 0) problems.warn("split with no images", at, `${written} has none`);
      sets.push(set);
    }
  }
  return sets;
}

const everyPicture = ({ pictures, root }: Reading): ImageSet => ({ images: pictures, folder: root });

async function readDataYaml(file: string, reading: Reading): Promise<YoloLayout | undefined> {
  const yaml = await readYaml({ file }, reading);
  const config = yaml && checked(dataYaml, yaml.value, { file }, reading);
  if (!config) return undefined;
  const stated = config.path
    ? reading.folders.find(resolve(dirname(file), config.path.slice(0, 1024).replaceAll("\\", "/")), "folder")
    : undefined;
  const moved = config.path ? reading.folders.locate([dirname(file)], config.path, "folder") : undefined;
  const bases = [...new Set([stated ?? dirname(file), dirname(file), moved ?? dirname(file)])];

  const places = Object.entries(isRecord(yaml.value) ? yaml.value : {}).flatMap(([key, value]) => {
    const at = { file, line: yaml.lineOf(key), split: splitCalled(key) };
    const named = [(at.split && checked(paths, value, at, reading)) ?? []].flat();
    return named.filter((path) => !/^(null|~|none)?$/i.test(path)).map((written) => ({ ...at, written }));
  });
  const sets = places.length > 0 ? await readSets(places, bases, reading) : [everyPicture(reading)];
  const names =
    config.names && Object.entries(config.names).map(([id, name]) => ({ id: Number(id), name: name.trim() }));
  return { source: file, sets, categories: names ?? undefined, keyPoints: config.kpt_shape !== undefined };
}

/** Darknet's `obj.data`, whose paths start from wherever Darknet was run. */
async function readDarknetData(file: string, reading: Reading): Promise<YoloLayout> {
  const rows = (await readLines({ file }, reading)).map(({ at, text }) => {
    const key = folded(text.split("=")[0]!.trim());
    return { ...at, key, split: splitCalled(key), written: text.slice(text.indexOf("=") + 1).trim() };
  });
  const [bases, names] = [[dirname(file)], rows.findLast(({ key }) => key === "names")];
  const classList = names && reading.folders.locate(bases, names.written);
  if (names && !classList) reading.problems.error("missing folder or list", names, `there is no ${names.written}`);
  const places = rows.filter(({ split }) => split);
  const sets = await readSets(places, bases, reading);
  return { source: file, sets, categories: await readClassList(classList, reading) };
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

  // Darknet's lists give whole paths, which may lead anywhere. Lists of bare names are read as for any format.
  const lists: string[] = [];
  for (const file of files.filter((own) => isImageList(own) && dirname(own) === reading.root)) {
    const [first] = rowsOf(await reading.headOf(file), { file });
    if (reading.loneFile || (isImage(first?.text ?? "") && /[\\/]/.test(first!.text))) lists.push(file);
  }
  const places = lists.map((file) => ({ file, split: reading.loneFile ? undefined : splitCalled(stemOf(file)) }));
  const sets = await Promise.all(places.map((at) => readImageList(at, [], reading)));
  if (sets.length === 0) sets.push(everyPicture(reading));
  return { source: reading.root, sets, categories };
}

export async function readYoloLayout(files: readonly string[], reading: Reading): Promise<YoloLayout | undefined> {
  const [config, ...rivals] = files.filter((file) => isYaml(file) || isDarknetData(file));
  if (!config) {
    // The data set may lie in a folder of its own, beside its README.
    const [inner, another] = reading.loneFile ? [] : findDescriptions(reading.files);
    const isWhole = inner && !another && reading.pictures.every((file) => file.startsWith(dirname(inner) + sep));
    return isWhole ? readYoloLayout([inner], reading) : readBareLayout(files, reading);
  }
  if (rivals.length === 0) return isYaml(config) ? readDataYaml(config, reading) : readDarknetData(config, reading);
  const message = `${counted(rivals.length + 1, "file")} describe the data set, such as ${reading.nameOf(rivals[0]!)}`;
  return reading.problems.error("ambiguous label file", { file: config }, message, "Give the path of the one to use.");
}
