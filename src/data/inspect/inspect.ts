/** What a data set holds and what is wrong with it. Unlike opening one, this decodes every image. */
import { availableParallelism } from "node:os";
import pMap from "p-map";
import { UserError } from "../../base/errors.js";
import { counted, groupBy } from "../../base/lists.js";
import { sha256 } from "../../system/digest.js";
import { formatSize } from "../../vision/size.js";
import type { Dataset, LabelledImage, Problem, Split } from "../dataset.js";
import { readLabelledFrames, runsOf } from "../labelled-frame.js";
import { SAME_PICTURE } from "../leaks.js";
import { folded } from "../names.js";
import { isError } from "../problems.js";
import { boxStatistics, type BoxStatistics } from "./statistics.js";

/** Decoding this many takes long enough to say so. */
const MANY_IMAGES = 5000;

export interface Counts {
  readonly images: number;
  /** Crowds included. */
  readonly boxes: number;
  readonly crowds: number;
  readonly emptyImages: number;
}

export interface DataReport
  extends Counts, Pick<Dataset, "path" | "format" | "labelFiles" | "unlabelled" | "notes" | "problems"> {
  readonly synthetic: boolean;
  readonly splits: Readonly<Record<string, Counts & Pick<Split, "labelsDigest">>>;
  /** Boxes of each. */
  readonly classes: readonly { readonly name: string; readonly boxes: number }[];
  /** The commonest first. */
  readonly imageSizes: readonly { readonly size: string; readonly images: number }[];
  readonly statistics: BoxStatistics | null;
  readonly errors: number;
  readonly warnings: number;
}

function countsOf(images: readonly LabelledImage[]): Counts {
  const boxes = images.flatMap((image) => image.boxes);
  return {
    images: images.length,
    boxes: boxes.length,
    crowds: boxes.filter(({ crowd }) => crowd).length,
    emptyImages: images.filter((image) => image.boxes.length === 0).length,
  };
}

function countClasses(splits: readonly Split[]): DataReport["classes"] {
  const names = splits.flatMap(({ classes }) => classes);
  const labelled = splits.flatMap(({ classes, images }) =>
    images.flatMap(({ boxes }) => boxes.map(({ label }) => classes[label]!)),
  );
  const boxes = groupBy(labelled, folded);
  return [...groupBy(names, folded)].map(([key, [name]]) => ({ name: name!, boxes: boxes.get(key)?.length ?? 0 }));
}

/**
 * Of a video's frames, the last and those on either side of each key frame. Reaching them decodes all the others,
 * at a fraction of the cost of converting them, and a copy that was cut from a video shares its key frames.
 */
function landmarksOf(run: readonly LabelledImage[]): LabelledImage[] {
  const keys = new Set(run[0]!.clip?.keyFrames);
  return run.filter(({ frame }, index) => index === run.length - 1 || keys.has(frame!) || keys.has(frame! + 1));
}

/** Finds the images that are damaged, and those whose pixels are in train as well as in val or test. */
async function decodeAll({ splits, problems: known }: Dataset): Promise<Problem[]> {
  const decode = async ({ run, split }: { run: LabelledImage[]; split: string }) => {
    const found: { place: Pick<Problem, "file" | "line">; split: string; digest?: string; fault?: Problem }[] = [];
    const current = () => run[Math.min(found.length, run.length - 1)]!;
    try {
      for await (const { data } of readLabelledFrames(run, 1)) {
        found.push({
          place: { file: current().name, line: null },
          split,
          digest: formatSize(current()) + sha256(data),
        });
      }
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const { path, name, clip } = current();
      const place = { file: clip?.name ?? name, line: null };
      const unreadable = clip ? "unreadable video" : "unreadable image";
      const kind = error.message.includes("but its label file says") ? "wrong image size" : unreadable;
      const message = error.message.replace(path, place.file);
      found.push({ place, split, fault: { severity: "error", kind, ...place, message, hint: error.hint } });
    }
    return found;
  };
  const all = Object.values(splits).flatMap(({ name, images }) =>
    runsOf(images).map((run) => ({ run: landmarksOf(run), split: name })),
  );
  const decoded = (await pMap(all, decode, { concurrency: availableParallelism() })).flat();

  const trained = decoded.filter(({ split }) => split === "train");
  const inTrain = new Map(trained.map(({ digest, place }) => [digest, place.file]));
  const reported = new Set(known.filter(({ kind }) => kind === SAME_PICTURE).map(({ file }) => file));
  return decoded.flatMap(({ place, split, digest, fault }): Problem[] => {
    if (fault) return [fault];
    if (split === "train" || split === "gap" || !inTrain.has(digest) || reported.has(place.file)) return [];
    const message = `it is in ${split}, and in train as ${inTrain.get(digest)}`;
    return [{ severity: "warning", kind: SAME_PICTURE, ...place, message }];
  });
}

export async function inspectDataset(dataset: Dataset, log?: (line: string) => void): Promise<DataReport> {
  const { path, format, labelFiles, unlabelled, notes } = dataset;
  const splits = Object.values(dataset.splits);
  const images = splits.flatMap((split) => split.images);
  if (images.length >= MANY_IMAGES) log?.(`decoding ${counted(images.length, "image")}`);
  const problems = [...dataset.problems, ...(await decodeAll(dataset))];
  const sizes = [...groupBy(images, formatSize)].map(([size, { length }]) => ({ size, images: length }));
  const errors = problems.filter(isError).length;
  return {
    path,
    format,
    synthetic: splits.some(({ synthetic }) => synthetic),
    ...countsOf(images),
    splits: Object.fromEntries(
      splits.map(({ name, images, labelsDigest }) => [name, { ...countsOf(images), labelsDigest }]),
    ),
    classes: countClasses(splits),
    imageSizes: sizes.sort((a, b) => b.images - a.images),
    labelFiles,
    unlabelled,
    statistics: boxStatistics(images) ?? null,
    notes,
    errors,
    warnings: problems.length - errors,
    problems,
  };
}

/** The report on a path where no data set was found. */
export function failedReport(path: string, { message, hint }: UserError) {
  const problem: Problem = { severity: "error", kind: "no data set", file: path, line: null, message, hint };
  return { path, images: 0, boxes: 0, errors: 1, warnings: 0, problems: [problem], error: message, hint };
}
