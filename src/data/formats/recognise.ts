/** Which format a data set is in. Where two fit and say different things, neither is guessed. */
import { dirname, extname } from "node:path";
import { UserError } from "../../base/errors.js";
import { counted, groupBy, spread } from "../../base/lists.js";
import { readImageSize } from "../../media/image-size.js";
import { isVideo } from "../../media/video.js";
import { clipBox } from "../../vision/box.js";
import { isNameless } from "../classes.js";
import { folded, isPaperwork, stemOf } from "../names.js";
import { antiUav, antiUavText } from "./anti-uav.js";
import { coco } from "./coco.js";
import { cvat } from "./cvat.js";
import { clipKey } from "./footage.js";
import { frameTable } from "./frame-table.js";
import { labelStudio } from "./label-studio.js";
import { labelMe } from "./labelme.js";
import { mot } from "./mot.js";
import { droneVsBird, nps } from "./nps.js";
import { inPixels, type Draft, type Entry, type Format, type Reading } from "./reading.js";
import { voc } from "./voc.js";
import { isDarknetData, isImageList, isYaml } from "./yolo-layout.js";
import { yolo } from "./yolo.js";

/** Where several say the same, the first is used. */
const FORMATS = [coco, cvat, voc, labelMe, labelStudio, antiUav, frameTable, nps, droneVsBird, mot, antiUavText, yolo];
/** For `--format`. */
export const FORMAT_KEYS = [...new Set(FORMATS.map(({ key }) => key))];

const FILES_SAMPLED = 200;
const FILES_SHOWN = 5;
/** In pixels. Converters round, and some count from 1. */
const SAME_BOX = 1.5;
const MAY_BE_LABELS = /\.(json|jsonl|xml|txt|[ct]sv|mat|xlsx?|ya?ml)$/i;

export interface Candidate {
  readonly format: Format;
  /** All that have its ending, so that a broken one is reported. */
  readonly files: readonly string[];
  /** Those of a sample that are in the format. */
  readonly known: readonly string[];
  /** The files describe the whole data set. */
  readonly isManifest?: boolean;
}

export interface Labels extends Candidate {
  readonly drafts: Draft[];
  readonly reading: Reading;
}

function formatsAllowed({ options }: Reading): Format[] {
  const allowed = FORMATS.filter(({ key }) => key === folded(options.format ?? key));
  if (allowed.length > 0) return allowed;
  throw new UserError(`there is no format called ${options.format}`, `The formats are ${FORMAT_KEYS.join(", ")}.`);
}

async function recognise(files: readonly string[], reading: Reading): Promise<Candidate[]> {
  const all: Candidate[] = [];
  for (const format of formatsAllowed(reading)) {
    const own = files.filter((file) => format.ending.test(file));
    // A folder with few files is sampled as closely as one with many.
    const firsts = [...groupBy(own, dirname).values()].map(([first]) => first!);
    const sample = new Set([own, firsts].flatMap((some) => spread(some, FILES_SAMPLED)));
    if (own.length > 0) all.push({ format, files: own, known: await reading.filesIn(format, [...sample]) });
  }
  // Some of a format's files may happen to fit another, but not all of them.
  const explains = (wider: Candidate, { known }: Candidate) =>
    wider.known.length > known.length && known.every((file) => wider.known.includes(file));
  const found = all.filter((own) => own.known.length > 0 && !all.some((other) => explains(other, own)));
  const likely = found.length === 0 && reading.options.format ? all : found;
  return likely.filter((own, index) => likely.findIndex(({ format }) => format.key === own.format.key) === index);
}

export async function candidatesForFile(file: string, reading: Reading): Promise<Candidate[]> {
  if (isVideo(file)) {
    // The labels that bear its name, or else all that are near it.
    const namesakes = reading.files.filter((own) => clipKey(stemOf(own)) === clipKey(stemOf(file)));
    const among = async (files: string[]) =>
      (await recognise(files, reading)).filter(({ format }) => ![yolo, voc, labelMe].includes(format));
    const named = await among(namesakes);
    return named.length > 0 ? named : among(reading.files);
  }
  const found = (await recognise([file], reading)).filter(({ format }) => format !== yolo);
  if (found.length > 0) return found;
  const lone = { files: [file], known: [] };
  if (isYaml(file) || isDarknetData(file) || isImageList(file)) return [{ ...lone, format: yolo, isManifest: true }];
  // A file that has no signature is broken, and the format that it should have can say how.
  const format = [coco, cvat, frameTable].find(({ ending }) => ending.test(file));
  return format ? [{ ...lone, format }] : [];
}

/** A file that describes the whole data set is its owner's word on which labels count. */
export async function candidatesForFolder(reading: Reading): Promise<{ own: Candidate[]; others: Candidate[] }> {
  const found = await recognise(reading.files, reading);
  const described: Candidate[] = [];
  for (const format of formatsAllowed(reading)) {
    const files = format.manifests?.(reading) ?? [];
    // Another format's file may be called train.json too.
    const isForeign = format === coco && found.length > 0 && (await reading.filesIn(coco, files)).length === 0;
    if (files.length > 0 && !isForeign) described.push({ format, files, known: [], isManifest: true });
  }
  if (described.length === 0) return { own: found, others: [] };
  return { own: described, others: found.filter(({ format }) => !described.some((own) => own.format === format)) };
}

const labelledIn = ({ drafts }: Labels) =>
  new Map(
    drafts
      .flatMap(({ entries }) => entries.filter(({ unlabelled }) => !unlabelled))
      .map((entry) => [isVideo(entry.file) ? `${entry.file}#${entry.frame}` : entry.file, entry]),
  );

async function haveSameBoxes(entries: readonly Entry[], formats: readonly Format[]): Promise<boolean> {
  // With no size, the boxes are a video's and in pixels, or the picture's fault is reported later.
  const stated = entries.find(({ size }) => size)?.size;
  const size = stated ?? (await readImageSize(entries[0]!.file).catch(() => ({ width: 1e6, height: 1e6 })));
  const [ours, theirs] = entries.map(({ boxes }, side) =>
    boxes.map((draft) => ({ ...draft.category, box: clipBox(inPixels(draft, size, formats[side]!), size) })),
  );
  return ours!.every((a) =>
    theirs!.some(
      (b) =>
        (isNameless(a) || isNameless(b) || folded(a.name) === folded(b.name)) &&
        a.box.every((side, index) => Math.abs(side - b.box[index]!) <= SAME_BOX),
    ),
  );
}

/** A picture of which `other` says something that `chosen` does not. */
async function findDifference(chosen: Labels, other: Labels): Promise<Entry | undefined> {
  const ours = labelledIn(chosen);
  const pairs = [...labelledIn(other)].map(([key, theirs]) => ({ theirs, own: ours.get(key) }));
  const miscounted = pairs.find(({ theirs, own }) => theirs.boxes.length !== (own?.boxes.length ?? 0));
  if (miscounted) return miscounted.theirs;
  const boxed = pairs.filter(({ theirs }) => theirs.boxes.length > 0);
  for (const { theirs, own } of spread(boxed, FILES_SAMPLED)) {
    if (!(await haveSameBoxes([own!, theirs], [chosen.format, other.format]))) return theirs;
  }
  return undefined;
}

/** Reads the labels in each format that may be theirs, and takes the one that holds all that the others do. */
export async function readCandidates(candidates: readonly Candidate[], first: Reading): Promise<Labels> {
  const all: Labels[] = [];
  for (const candidate of candidates) {
    const reading = all.length === 0 ? first : first.afresh();
    all.push({ ...candidate, reading, drafts: await candidate.format.read(candidate.files, reading) });
  }
  if (all.length === 1) return all[0]!;
  const counts = new Map(
    all.map((labels) => [labels, [...labelledIn(labels).values()].filter(({ boxes }) => boxes[0])]),
  );
  const fitting = all.filter((labels) => labelledIn(labels).size > 0);
  const [chosen = all[0]!, ...others] = fitting.sort((a, b) => counts.get(b)!.length - counts.get(a)!.length);
  for (const other of others) {
    const entry = await findDifference(chosen, other);
    if (!entry) continue;
    const example = counts.get(chosen)!.find(({ file }) => file === entry.file) ?? counts.get(chosen)![0] ?? entry;
    const [ours, theirs, picture] = [example.at.file, entry.at.file, entry.file].map((file) => first.nameOf(file));
    throw new UserError(
      `two readings fit the labels in ${first.root}, and they differ on ${picture}: ` +
        `${ours} as ${chosen.format.name}, and ${theirs} as ${other.format.name}`,
      `Choose with --format ${chosen.format.key} or --format ${other.format.key}.`,
    );
  }
  for (const { format } of all.filter((labels) => labels !== chosen && !others.includes(labels))) {
    chosen.reading.notes.push(`There are also ${format.name} labels here, which fit no picture.`);
  }
  return chosen;
}

export const mayBeLabels = (file: string) => MAY_BE_LABELS.test(file) && !isPaperwork(file);

/** Says what was found in place of labels: a file of each kind from each folder, and how it begins. */
export async function noLabelsIn(path: string, files: readonly string[], reading: Reading): Promise<UserError> {
  const kinds = [...groupBy(files.filter(mayBeLabels), (file) => dirname(file) + extname(file)).values()];
  const lines = kinds
    .sort((a, b) => b.length - a.length)
    .slice(0, FILES_SHOWN)
    .map(async ([file, ...more]) => {
      const start = (await reading.headOf(file!))
        .trim()
        .slice(0, 400)
        .replace(/\s*\n\s*/g, " ")
        .slice(0, 70);
      const found = /[\0\uFFFD]/.test(start)
        ? "is not text in UTF-8"
        : start
          ? `begins ${JSON.stringify(start)}`
          : "is empty";
      return `\n  ${reading.nameOf(file!)}${more[0] ? ` (and ${more.length} more)` : ""} ${found}`;
    });
  const names = [...new Set(formatsAllowed(reading).map(({ name }) => name))];
  const hint = `The formats are ${names.join(", ")}; docs/data.md shows their layouts.`;
  if (kinds.length > 0) {
    return new UserError(`found no labels that suavc can read in ${path}:${(await Promise.all(lines)).join("")}`, hint);
  }
  if (reading.options.camera && reading.folders.walk(reading.root).some((file) => !reading.isSeen(file))) {
    return new UserError(
      `${path} has no labels for the ${reading.options.camera} camera`,
      "Choose the other with --camera.",
    );
  }
  const [images, videos] = [reading.pictures.length, files.filter(isVideo).length];
  return new UserError(
    `found no labels that suavc can read in ${path}, which has ${counted(images, "image")} and ${counted(videos, "video")}`,
    images + videos > 0 ? `If they show no target, pass --unlabelled empty. ${hint}` : hint,
  );
}
