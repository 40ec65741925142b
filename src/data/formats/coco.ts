/** COCO JSON. An image whose file is absent and that has a `frame` is that frame of a video. */
import { dirname } from "node:path";
import { z } from "zod";
import { firstFew, groupBy } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import type { Box } from "../../vision/box.js";
import { folded, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { findCocoLabels, findImages, splitNameOf } from "./coco-layout.js";
import { entriesOf, findFootage, hasFrame, onlyFootageBeside, openVideo } from "./footage.js";
import {
  distinctFiles,
  type Category,
  type Draft,
  type DraftBox,
  type Entry,
  type Format,
  type Reading,
} from "./reading.js";
import { boxAround, fromCornerAndSize, turned } from "./shapes.js";
import { anyCase, checked, contentsOf, isRecord, readJson } from "./syntax.js";
import { jsonFlag, jsonId as id, jsonName, jsonNumber as number, jsonSide } from "./syntax.js";

/** The `info` of a label file whose frames were drawn by a program. */
export const SYNTHETIC_MARK = { synthetic: true } as const;

/** Some sets give their categories as names by id. */
const byId = z
  .record(z.string(), jsonName)
  .transform((names) => Object.entries(names).map(([id, name]) => ({ id, name })));
const cocoFile = anyCase(
  {
    info: z.object({ synthetic: z.boolean() }).catch({ synthetic: false }),
    videos: z.array(anyCase({ id, name: z.string().optional(), file_name: z.string().optional() })).catch([]),
    categories: z.union([z.array(z.unknown()), byId], "expected a list").nullish(),
    images: z.array(z.unknown()).min(1, "expected at least one image"),
    annotations: z.array(z.unknown()).nullish(),
  },
  { image: "images", annotation: "annotations", category: "categories" },
);
const cocoCategory = anyCase({ id, name: jsonName, supercategory: id.nullish() });
const cocoImage = anyCase(
  {
    id,
    file_name: z.string(),
    width: jsonSide,
    height: jsonSide,
    video: id.optional().catch(undefined),
    video_id: id.optional().catch(undefined),
    frame: number.pipe(z.int()).optional().catch(undefined),
    scene: jsonName.optional().catch(undefined),
  },
  { imageid: "id" },
);
const bbox = z.tuple([number, number, number, number], "expected [x, y, width, height]");
const cocoAnnotation = anyCase({
  id: id.nullish(),
  image_id: id,
  category_id: id.nullish(),
  bbox: z.preprocess((value) => (Array.isArray(value) && value.length === 0 ? null : value), bbox.nullish()),
  segmentation: z.unknown().optional(),
  iscrowd: jsonFlag.nullish(),
  ignore: jsonFlag.nullish().catch(false),
  // In degrees. CVAT writes the box as it was before it was turned.
  rotation: number.nullish(),
  attributes: anyCase({ rotation: number.nullish() }).nullish().catch(null),
});
const outlines = z.array(z.array(number).min(6)).min(1);

type Located<T> = T & { readonly at: Place; readonly value: unknown };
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
    return item ? Object.assign(item, { at, value }) : [];
  });
}

/** Those of malformed items too, whose labels need no second complaint. */
const withId = anyCase({ id }, { imageid: "id" });
const idsIn = (values: readonly unknown[]) => new Set(values.map((value) => `${withId.safeParse(value).data?.id}`));

function boxOf(annotation: Located<z.infer<typeof cocoAnnotation>>, { problems }: Reading): Box | undefined {
  const { at, value, bbox, segmentation, rotation, attributes } = annotation;
  // The box of a mask is upright already, whatever angle the shape was drawn at.
  if (bbox)
    return turned(fromCornerAndSize(bbox), isRecord(segmentation) ? 0 : (attributes?.rotation ?? rotation ?? 0));
  const points = outlines.safeParse(segmentation).data?.flat();
  return points ? boxAround(points) : problems.error("shape with no box", at, `it has no bbox: ${contentsOf(value)}`);
}

function readLabels(file: z.infer<typeof cocoFile>, at: Place, reading: Reading) {
  const listed = itemsOf("categories", file.categories ?? [], cocoCategory, at, reading);
  const annotations = itemsOf("annotations", file.annotations ?? [], cocoAnnotation, at, reading);
  const used = new Set(annotations.map(({ category_id }) => `${category_id}`));
  const parents = new Set(listed.map(({ supercategory }) => supercategory));
  // Roboflow adds a category that is only the others' parent.
  const named = listed
    .filter(({ id, name, supercategory }) => supercategory !== "none" || !parents.has(name) || used.has(`${id}`))
    .map(({ id, name }) => ({ id, name }));
  const numbered = [...new Set(annotations.map(({ category_id }) => category_id))].map((id) =>
    id === null || id === undefined ? reading.category() : { id, name: `${id}` },
  );
  const categories: Category[] = file.categories?.length ? named : numbered;

  const categoryOf = new Map(categories.map((category) => [`${category.id}`, category]));
  const categoryIds = idsIn(file.categories ?? []);
  const boxesOf = new Map([...idsIn(file.images)].map((imageId): [string, DraftBox[]] => [imageId, []]));
  for (const annotation of annotations) {
    const { at, image_id, iscrowd, ignore } = annotation;
    const categoryId = annotation.category_id ?? (categories.length === 1 ? categories[0]!.id : null);
    const [boxes, category, box] = [
      boxesOf.get(`${image_id}`),
      categoryOf.get(`${categoryId}`),
      boxOf(annotation, reading),
    ];
    if (!boxes) reading.problems.error("label with no image", at, `no image has id ${JSON.stringify(image_id)}`);
    if (category && box) boxes?.push({ at, box, category, crowd: Boolean(iscrowd || ignore) });
    if (!category && !categoryIds.has(`${categoryId}`)) {
      reading.problems.error("label with no category", at, `no category has id ${JSON.stringify(categoryId)}`);
    }
  }
  return { categories, boxesOf };
}

async function readCoco(at: Place, reading: Reading): Promise<Draft[]> {
  const json = await readJson(at, reading);
  if (json === undefined) return [];
  if (
    !isRecord(json) ||
    !Object.keys(json).some((key) => /^(images?|annotations)$/i.test(key) && Array.isArray(json[key]))
  ) {
    const message = `it is not a COCO label file, which holds images, annotations and categories: ${contentsOf(json)}`;
    const isMeant = reading.loneFile || (at.split && findCocoLabels(at.split, reading).includes(at.file));
    if (isMeant) reading.problems.error("unreadable label file", at, message);
    else reading.problems.warn("file not read", at, message);
    return [];
  }
  const file = checked(cocoFile, json, at, reading);
  if (!file) return [];
  const isOtherList = (key: string) => !/^(image|categor|licen|video)/i.test(key) && Array.isArray(json[key]);
  if (!file.annotations && Object.keys(json).some(isOtherList)) {
    return reading.problems.error("missing or malformed field", at, `it has no annotations: ${contentsOf(json)}`) ?? [];
  }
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
    // A test split is often published as a list of images alone.
    const unlabelled = file.annotations ? undefined : true;
    const split = at.split ?? reading.placeOf(path).split;
    return { at: image.at, file: path, id, size, split, clip, scene, frame, boxes, unlabelled };
  };

  const named = images.filter(({ file_name }) => !isVideo(file_name));
  const { found, lacks } = findImages(at, named, ({ file_name }) => file_name, reading);
  const stills = [...found].flatMap(([image, file]) => (file ? { ...image, written: image.file_name, file } : []));
  distinctFiles(stills, reading);
  let entries = stills.map((image) => entryOf(image, image.file));

  const absent = images.filter((image) => !found.get(image));
  const clipOf = (image: CocoImage) => (image.frame === undefined ? undefined : (videoOf(image) ?? stemOf(at.file)));
  const clips = groupBy(absent, clipOf);
  for (const [clip, frames] of clips) {
    const beside = () => (clips.size === 1 && stills.length === 0 ? onlyFootageBeside(at.file, reading) : undefined);
    const video = clip && (findFootage(at.file, clip, reading) ?? beside());
    if (!video || !isVideo(video)) {
      for (const { at, file_name } of frames) {
        reading.problems.error(
          "missing image file",
          at,
          lacks(file_name) + (clip ? `, nor is there a video ${clip}` : ""),
        );
      }
      continue;
    }
    const footage = await openVideo(video, at, reading);
    if (!footage) continue;
    const listed = frames
      .filter((image) => hasFrame(footage, image.frame!, image.at, reading))
      .map((image): Entry => ({ ...entryOf(image, video), clip: footage.name }));
    // Beside stills, the video's other frames may be those stills.
    const mentioned = new Set(listed.map(({ frame }) => frame));
    const rest = stills.length > 0 ? [] : entriesOf({ at, footage, labels: [] }, reading);
    entries = entries.concat(
      listed,
      rest.filter(({ frame }) => !mentioned.has(frame)),
    );
  }
  return [{ source: at.file, categories, entries, synthetic: file.info.synthetic }];
}

const LONG_HEAD = 8000;

const splitsSought = ({ options }: Reading) => [...new Set(["train", "val", "test", ...(options.splits ?? [])])];

async function placesOf(files: readonly string[], reading: Reading): Promise<Place[]> {
  if (reading.loneFile) return files.map((file) => ({ file }));
  const layout = splitsSought(reading).map((split) => ({ split, own: findCocoLabels(split, reading) }));
  if (layout.every(({ own }) => own.length === 0)) {
    const splitOf = (file: string) => splitCalled(splitNameOf(file)) ?? reading.splitNamedBy(file);
    return files.map((file) => ({ file, split: splitOf(file) ?? reading.placeOf(file).split }));
  }

  // A split that the usual layouts lack may have COCO files of any name in its folder.
  const lacking = new Set<string | undefined>(layout.flatMap(({ split, own }) => (own.length === 0 ? split : [])));
  const inFolders = reading.files.filter((file) => coco.ending.test(file) && lacking.has(reading.placeOf(file).split));
  const others = await reading.filesIn(coco, inFolders);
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
  return usual.concat(others.map((file) => reading.placeOf(file)));
}

export const coco: Format = {
  name: "COCO",
  key: "coco",
  ending: /\.json$/i,
  // Categories alone are Label Studio's notes, unless the file goes on.
  recognises: (head) =>
    /^\s*\{/.test(head) &&
    (/"(images?|annotations)"\s*:\s*\[/i.test(head) || (/"categories"\s*:/i.test(head) && head.length > LONG_HEAD)),
  keepsOverhang: true,
  manifests: (reading) => splitsSought(reading).flatMap((split) => findCocoLabels(split, reading)),
  async read(files, reading) {
    const drafts: Draft[] = [];
    for (const at of await placesOf(files, reading)) drafts.push(...(await readCoco(at, reading)));
    return drafts;
  },
};
