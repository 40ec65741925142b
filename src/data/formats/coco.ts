/** COCO JSON. An image whose file is absent and that has a `frame` is that frame of a video. */
import { dirname } from "node:path";
import { z } from "zod";
import { firstFew, groupBy } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import { mapFiles } from "../../system/files.js";
import { folded, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { findCocoLabels, findImageFolder, splitNameOf } from "./coco-layout.js";
import { entriesOf, findFootage, hasFrame, onlyVideoBeside, openFootage } from "./footage.js";
import { distinctFiles, hasSignature } from "./reading.js";
import type { Draft, DraftBox, Entry, Format, Reading } from "./reading.js";
import { checked, fromCornerAndSize, jsonFlag, jsonNumber as number, readJson } from "./syntax.js";

/** The `info` of a label file whose frames were drawn by a program. */
export const SYNTHETIC_MARK = { synthetic: true } as const;

const id = z.union([z.number(), z.string()], "expected a number or a text");
const whole = number.pipe(z.int("expected a whole number"));
const side = whole.pipe(z.number().positive("expected a number above 0"));

const cocoFile = z.object({
  info: z.object({ synthetic: z.boolean() }).catch({ synthetic: false }),
  videos: z.array(z.object({ id, name: z.string().optional(), file_name: z.string().optional() })).catch([]),
  categories: z.array(z.unknown()),
  images: z.array(z.unknown()).min(1, "expected at least one image"),
  annotations: z.array(z.unknown()),
});
const cocoCategory = z.object({ id, name: id.transform((name) => `${name}`.trim()), supercategory: id.nullish() });
const cocoImage = z.object({
  id,
  file_name: z.string(),
  width: side.nullish(),
  height: side.nullish(),
  video: id.optional().catch(undefined),
  video_id: id.optional().catch(undefined),
  frame: whole.optional().catch(undefined),
  scene: id.transform(String).optional().catch(undefined),
});
const cocoAnnotation = z.object({
  id: id.nullish(),
  image_id: id,
  category_id: id,
  bbox: z.tuple([number, number, number, number], "expected [x, y, width, height]"),
  iscrowd: jsonFlag.nullish(),
});

type Located<T> = T & { readonly at: Place };
type CocoImage = Located<z.infer<typeof cocoImage>>;

/** The well-formed items of a list. Ids are compared as text, so 7 and "7" are one id. */
function itemsOf<T extends { id?: string | number | null }>(
  list: string,
  values: readonly unknown[],
  schema: z.ZodType<T>,
  file: Place,
  reading: Reading,
): Located<T>[] {
  const firstWith = new Map<string, string>();
  return values.flatMap((value, index) => {
    const at = { ...file, entry: `${list}[${index}]` };
    const item = checked(schema, value, at, reading);
    if (item?.id !== undefined && item.id !== null) {
      const first = firstWith.get(`${item.id}`);
      if (first) reading.problems.error("duplicate id", at, `it has id ${JSON.stringify(item.id)}, as ${first} does`);
      else firstWith.set(`${item.id}`, at.entry);
    }
    return item ? Object.assign(item, { at }) : [];
  });
}

/** Those of malformed items too, whose labels need no second complaint. */
const idsIn = (values: readonly unknown[]) =>
  new Set(values.map((value) => `${id.safeParse((value as { id?: unknown } | null)?.id).data}`));

function readLabels(file: z.infer<typeof cocoFile>, at: Place, reading: Reading) {
  const listed = itemsOf("categories", file.categories, cocoCategory, at, reading);
  const annotations = itemsOf("annotations", file.annotations, cocoAnnotation, at, reading);
  const used = new Set(annotations.map(({ category_id }) => `${category_id}`));
  const parents = new Set(listed.map(({ supercategory }) => supercategory));
  // Roboflow adds a category that is only the others' parent.
  const categories = listed
    .filter(({ id, name, supercategory }) => supercategory !== "none" || !parents.has(name) || used.has(`${id}`))
    .map(({ id, name }) => ({ id, name }));

  const categoryOf = new Map(categories.map((category) => [`${category.id}`, category]));
  const categoryIds = idsIn(file.categories);
  const boxesOf = new Map([...idsIn(file.images)].map((imageId): [string, DraftBox[]] => [imageId, []]));
  for (const { at, image_id, category_id, bbox, iscrowd } of annotations) {
    const [boxes, category] = [boxesOf.get(`${image_id}`), categoryOf.get(`${category_id}`)];
    if (!boxes) reading.problems.error("label with no image", at, `no image has id ${JSON.stringify(image_id)}`);
    if (category) boxes?.push({ at, box: fromCornerAndSize(bbox), category, crowd: iscrowd ?? false });
    else if (!categoryIds.has(`${category_id}`)) {
      reading.problems.error("label with no category", at, `no category has id ${JSON.stringify(category_id)}`);
    }
  }
  return { categories, boxesOf };
}

async function readCoco(at: Place, reading: Reading): Promise<Draft[]> {
  const json = await readJson(at, reading);
  if (json === undefined) return [];
  if (typeof json !== "object" || !json || !["images", "annotations"].some((key) => key in json)) {
    const message = "it is not a COCO label file, which holds images, annotations and categories";
    const isMeant = reading.loneFile || (at.split && findCocoLabels(at.split, reading).includes(at.file));
    if (isMeant) reading.problems.error("unreadable label file", at, message);
    else reading.problems.warn("file not read", at, message);
    return [];
  }
  const file = checked(cocoFile, json, at, reading);
  if (!file) return [];
  const images = itemsOf("images", file.images, cocoImage, at, reading);
  const { categories, boxesOf } = readLabels(file, at, reading);

  const videoNames = new Map(file.videos.map(({ id, name, file_name }) => [`${id}`, file_name ?? name]));
  const videoOf = ({ video, video_id, file_name }: CocoImage) => {
    if (isVideo(file_name)) return file_name;
    return videoNames.get(`${video ?? video_id}`) ?? (typeof video === "string" ? video : undefined);
  };
  const entryOf = (image: CocoImage, path: string): Entry => {
    const { id, width, height, frame, scene, video = image.video_id } = image;
    // A bare number means a clip only within its own file.
    const clip = videoOf(image) ?? (video === undefined ? undefined : `${reading.nameOf(at.file)} video ${video}`);
    const size = width && height ? { width, height } : undefined;
    const boxes = boxesOf.get(`${id}`)!;
    // A program that draws frames knows which are empty.
    const unlabelled = boxes.length > 0 || file.info.synthetic ? undefined : "listed";
    return { at: image.at, file: path, id, size, split: at.split, clip, scene, frame, boxes, unlabelled };
  };

  const names = images.map(({ file_name }) => file_name);
  const folder = findImageFolder(at.file, names, reading);
  const stills = images.flatMap((image) => {
    const file = isVideo(image.file_name) ? undefined : reading.folders.locate([folder], image.file_name);
    return file ? { image, at: image.at, written: image.file_name, file } : [];
  });
  distinctFiles(stills, reading);
  let entries = stills.map(({ image, file }) => entryOf(image, file));

  const found = new Set(stills.map(({ image }) => image));
  const absent = images.filter((image) => !found.has(image));
  const clipOf = (image: CocoImage) => (image.frame === undefined ? undefined : (videoOf(image) ?? stemOf(at.file)));
  const clips = groupBy(absent, clipOf);
  for (const [clip, frames] of clips) {
    const beside = () => (clips.size === 1 && stills.length === 0 ? onlyVideoBeside(at.file, reading) : undefined);
    const video = clip && (findFootage(at.file, clip, reading) ?? beside());
    if (!video || !isVideo(video)) {
      for (const { at, file_name } of frames) {
        const message = `${file_name} is not in ${reading.nameOf(folder)}${clip ? `, nor is there a video ${clip}` : ""}`;
        reading.problems.error("missing image file", at, message);
      }
      continue;
    }
    const footage = await openFootage(video, clip, at, reading);
    if (!footage) continue;
    const listed = frames
      .filter((image) => hasFrame(footage, image.frame!, image.at, reading))
      .map((image): Entry => ({ ...entryOf(image, video), clip: footage.name }));
    // COCO lists what it labels, so the other frames count only when the user says that they are empty.
    const mentioned = new Set(listed.map(({ frame }) => frame));
    const rest = entriesOf(footage, [], at, reading).filter(({ frame }) => !mentioned.has(frame));
    const isWhole = reading.options.unlabelled === "empty" && stills.length === 0;
    if (rest.length > 0 && !isWhole) {
      reading.notes.push(`${rest.length} frames of ${footage.name} are not in its label file, and are left out.`);
    }
    entries = entries.concat(listed, isWhole ? rest : []);
  }
  return [{ source: at.file, categories, entries, synthetic: file.info.synthetic }];
}

const splitsSought = ({ options }: Reading) => [...new Set(["train", "val", "test", ...(options.splits ?? [])])];

async function placesOf(files: readonly string[], reading: Reading): Promise<Place[]> {
  if (reading.loneFile) return files.map((file) => ({ file }));
  const layout = splitsSought(reading).map((split) => ({ split, own: findCocoLabels(split, reading) }));
  if (layout.every(({ own }) => own.length === 0)) {
    return files.map((file) => ({ file, split: splitCalled(splitNameOf(file)) ?? reading.placeOf(file).split }));
  }

  // A split that the usual layouts lack may have COCO files of any name in its folder.
  const lacking = new Set<string | undefined>(layout.flatMap(({ split, own }) => (own.length === 0 ? split : [])));
  const inFolders = reading.files.filter((file) => coco.ending.test(file) && lacking.has(reading.placeOf(file).split));
  const others = await mapFiles(inFolders, async (file) => ((await hasSignature(file, coco)) ? file : []));
  const near = [...new Set(files.map(dirname))].flatMap((folder) => reading.folders.entriesOf(folder));
  const unread = near.filter((file) => folded(file).endsWith(".json") && !files.includes(file));
  if (unread.length > 0) {
    reading.notes.push(`Not read, for no split has the name: ${firstFew(unread.map((file) => reading.nameOf(file)))}.`);
  }
  const usual = layout.flatMap(({ split, own }): Place[] => {
    if (own.length <= 1) return own.map((file) => ({ file, split }));
    const message = `the split "${split}" has ${own.length} label files: ${own.map((file) => reading.nameOf(file)).join(", ")}`;
    const hint = "Move the others away, or give the path of the one to use.";
    return reading.problems.error("ambiguous label file", { file: own[0]!, split }, message, hint) ?? [];
  });
  return usual.concat(others.flat().map((file) => reading.placeOf(file)));
}

export const coco: Format = {
  name: "COCO",
  ending: /\.json$/i,
  signature: /"(images|annotations|categories)"\s*:\s*\[/,
  keepsOverhang: true,
  manifests: (reading) => splitsSought(reading).flatMap((split) => findCocoLabels(split, reading)),
  async read(files, reading) {
    const drafts: Draft[] = [];
    for (const at of await placesOf(files, reading)) drafts.push(...(await readCoco(at, reading)));
    return drafts;
  },
};
