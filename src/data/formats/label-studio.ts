/** Label Studio's JSON and JSON-MIN exports: a list of tasks, whose regions are in percent of the picture's sides. */
import { z } from "zod";
import { counted, groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import { pathInAddress } from "../names.js";
import type { Place } from "../problems.js";
import { findImages } from "./coco-layout.js";
import { entriesOf, findFootage, openFootage } from "./footage.js";
import { eachFile, type DraftBox, type Entry, type Format, type Reading } from "./reading.js";
import { aroundEllipse, boxAround, fromCornerAndSize, fromCorners } from "./shapes.js";
import { anyCase, checked, isRecord, jsonFlag, jsonName, jsonNumber, readJson } from "./syntax.js";
import { followTrack } from "./tracks.js";

const number = jsonNumber.nullish();
const names = z.array(jsonName).nullish();
const place = { x: number, y: number, width: number, height: number, rotation: number };
const regionSchema = anyCase(
  {
    ...place,
    radiusX: number,
    radiusY: number,
    points: z
      .array(z.tuple([jsonNumber, jsonNumber]))
      .min(3)
      .nullish(),
    sequence: z.array(anyCase({ ...place, frame: jsonNumber.pipe(z.int().min(1)), enabled: jsonFlag })).nullish(),
    framesCount: number,
    original_width: number,
    original_height: number,
    labels: names,
  },
  { rectanglelabels: "labels", polygonlabels: "labels", ellipselabels: "labels" },
);
const record = z.record(z.string(), z.unknown());
const annotationSchema = anyCase({
  result: z.array(anyCase({ value: record.optional(), original_width: number, original_height: number })).default([]),
  was_cancelled: jsonFlag.nullish(),
  ground_truth: jsonFlag.nullish(),
  updated_at: z.string().nullish(),
});
const taskSchema = anyCase(
  {
    data: record.optional().catch(undefined),
    annotations: z.array(annotationSchema).nullish(),
    annotation_id: z.unknown().optional(),
    updated_at: z.string().nullish(),
  },
  { completions: "annotations" },
);

type Region = z.infer<typeof regionSchema>;

/** One person's labels of a picture. A task that nobody has done, or that was skipped, has no `regions`. */
interface Annotation {
  readonly at: Place;
  readonly path: string;
  readonly regions?: readonly Region[];
  /** The highest counts, where a picture was labelled more than once. */
  readonly rank: string;
}

/** Other results are of the whole picture, such as a choice or a comment. */
const isRegion = (value: unknown) =>
  isRecord(value) && Object.keys(value).some((key) => /^(x|points|sequence|rle|vertices)$/i.test(key));

function annotationsOf(value: unknown, at: Place, reading: Reading): Annotation[] {
  const task = checked(taskSchema, value, at, reading);
  if (!task) return [];
  const fields = Object.values(task.data ?? (value as object)) as unknown[];
  const paths = fields.flatMap((field) => (typeof field === "string" ? pathInAddress(field) : []));
  const [path, another] = new Set(paths.filter((own) => isImage(own) || isVideo(own)));
  if (!path || another) {
    const message = path ? `it names both ${path} and ${another}` : "it names no image or video";
    return reading.problems.error("label with no image", at, message) ?? [];
  }
  const regionsAmong = (values: unknown[]) =>
    values.filter(isRegion).flatMap((region) => checked(regionSchema, region, at, reading) ?? []);
  if (!task.data) {
    const regions = regionsAmong(fields.flat());
    return [{ at, path, regions: task.annotation_id || regions[0] ? regions : undefined, rank: `${task.updated_at}` }];
  }
  const done = (task.annotations ?? [])
    .filter(({ was_cancelled }) => !was_cancelled)
    .map(({ result, ground_truth, updated_at }) => {
      const regions = regionsAmong(result.map(({ value, ...size }) => ({ ...size, ...value })));
      return { at, path, regions, rank: `${ground_truth ? 1 : 0} ${updated_at}` };
    });
  return done.length > 0 ? done : [{ at, path, rank: "" }];
}

/** A region is written again for each control that describes it, and only one of those has its class. */
function distinct(regions: readonly Region[]): Region[] {
  const alike = groupBy(regions, (region) => JSON.stringify({ ...region, labels: undefined }));
  return [...alike.values()].flatMap((own) => {
    const named = own.filter(({ labels }) => labels?.[0]);
    return named.length > 0 ? named : own[0]!;
  });
}

/** In fractions. */
function shapeOf(region: Region): Pick<DraftBox, "box" | "rotation"> | undefined {
  const { x, y, width, height, radiusX, radiusY, points } = region;
  const inFractions = (values: unknown[]) =>
    values.every((value) => typeof value === "number") ? values.map((value) => value / 100) : undefined;
  const [rectangle, ellipse] = [inFractions([x, y, width, height]), inFractions([x, y, radiusX, radiusY])];
  if (points) return { box: boxAround(inFractions(points.flat())!) };
  if (rectangle) return { box: fromCornerAndSize(rectangle), rotation: region.rotation ?? 0 };
  const sides = [region.original_width ?? 1, region.original_height ?? 1];
  const inPixels = ellipse?.map((value, axis) => value * sides[axis % 2]!);
  const box = inPixels && aroundEllipse(inPixels, region.rotation ?? 0);
  return box && { box: fromCorners(box.map((value, axis) => value / sides[axis % 2]!)) };
}

function boxOf(region: Region, at: Place, reading: Reading): DraftBox[] {
  const [shape, [name, another] = []] = [shapeOf(region), region.labels ?? undefined];
  if (another) return reading.problems.error("malformed label", at, `a region is both ${name} and ${another}`) ?? [];
  if (shape) return [{ at, ...shape, category: reading.category(name) }];
  return reading.problems.error("shape with no box", at, "a region is no rectangle, ellipse or polygon") ?? [];
}

async function readVideo({ at, path, regions }: Annotation, reading: Reading): Promise<Entry[]> {
  const footage = await openFootage(findFootage(at.file, path, reading), path, at, reading);
  if (!footage) return [];
  const { size } = footage.frames;
  // Label Studio counts frames from the video's length and the project's frame rate, so it may be one out.
  const count = regions?.find(({ framesCount }) => Math.abs((framesCount ?? size) - size) > 1)?.framesCount;
  if (count) {
    const message = `it counts ${counted(count, "frame")}, but ${footage.name} has ${size}`;
    const hint = "Convert the video to the frameRate of the project's Video tag, which is 24 unless it says.";
    return reading.problems.error("wrong number of frames", at, message, hint) ?? [];
  }
  const labels = (regions ?? []).flatMap(({ sequence, labels }) => {
    const keys = (sequence ?? []).flatMap(({ frame, enabled, ...place }) =>
      boxOf({ ...place, labels }, at, reading).map((label) => ({
        frame,
        label,
        isSeen: frame !== size + 1,
        goesOn: enabled,
      })),
    );
    return followTrack(keys, size);
  });
  return entriesOf({ at, footage, labels, first: 1, isWhole: regions !== undefined }, reading);
}

async function readTasks(place: Place, reading: Reading): Promise<Entry[] | undefined> {
  const { problems } = reading;
  const file = { ...place, split: place.split ?? reading.splitNamedBy(place.file) };
  if (!reading.loneFile && (await reading.filesIn(labelStudio, [file.file])).length === 0) return undefined;
  const json = await readJson(file, reading);
  if (json === undefined) return undefined;
  if (!Array.isArray(json)) return problems.error("unreadable label file", file, "it is not a list of tasks");
  const all = json.flatMap((task, index) => annotationsOf(task, { ...file, entry: `[${index}]` }, reading));
  const chosen = [...groupBy(all, ({ path }) => path).values()].map((own) => {
    const done = own.filter(({ regions }) => regions).sort((a, b) => a.rank.localeCompare(b.rank, "en"));
    const last = done.at(-1) ?? own[0]!;
    if (done[1]) problems.warn("image labelled twice", last.at, "the ground truth, or else the latest, counts");
    return { ...last, regions: last.regions && distinct(last.regions) };
  });
  const lacksClass = (region: Region) => !region.labels?.[0];
  const hasClasses = chosen.some(({ regions }) => regions?.some((region) => !lacksClass(region)));
  for (const { at } of chosen.filter(({ regions }) => hasClasses && regions?.some(lacksClass))) {
    problems.error("label with no category", at, "a region has no label");
  }

  const stills = chosen.filter(({ path }) => !isVideo(path));
  const images = findImages(file, stills, ({ path }) => path, reading);
  let entries = stills.flatMap((still): Entry[] => {
    const [{ at, path, regions }, image] = [still, images.found.get(still)];
    if (!image) return problems.error("missing image file", at, images.lacks(path)) ?? [];
    const boxes = (regions ?? []).flatMap((region) => boxOf(region, at, reading));
    const split = at.split ?? reading.placeOf(image).split;
    return [{ at, file: image, split, boxes, unlabelled: regions ? undefined : true }];
  });
  for (const video of chosen.filter(({ path }) => isVideo(path)))
    entries = entries.concat(await readVideo(video, reading));
  return entries;
}

export const labelStudio: Format = {
  name: "Label Studio",
  key: "label-studio",
  ending: /\.json$/i,
  recognises: (head) =>
    /^\s*\[\s*\{/.test(head) &&
    /"(annotation_id|annotator|from_name|(rectangle|polygon)labels|was_cancelled)"\s*:|"data"\s*:\s*\{/i.test(head),
  fractions: true,
  read: eachFile(readTasks),
};
