/** Recognises a data set's format, and reads its labels. */
import { stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { UserError } from "../../base/errors.js";
import { spread } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import { mapFiles } from "../../system/files.js";
import { Folders } from "../folders.js";
import { isRoleFolder, splitCalled, stemOf } from "../names.js";
import { antiUav } from "./anti-uav.js";
import { coco } from "./coco.js";
import { ROBOFLOW_LABELS } from "./coco-layout.js";
import { cvat } from "./cvat.js";
import { clipKey } from "./footage.js";
import { frameTable } from "./frame-table.js";
import { nps } from "./nps.js";
import { hasSignature, Reading, type Draft, type Format } from "./reading.js";
import { voc } from "./voc.js";
import { yolo } from "./yolo.js";
import { isDarknetData, isImageList, isYaml } from "./yolo-layout.js";

/** Where a folder holds several, the first wins. */
const FORMATS = [coco, cvat, voc, antiUav, frameTable, nps, yolo];
const FILES_SAMPLED = 200;
const HINT = `The formats are ${FORMATS.map(({ name }) => name).join(", ")}; docs/data.md shows their layouts.`;

interface Recognised {
  readonly format: Format;
  readonly files: readonly string[];
}

/** The formats that some of `files` are in, each with all the files that have its ending. */
async function recognise(files: readonly string[]): Promise<Recognised[]> {
  const found: Recognised[] = [];
  for (const format of FORMATS) {
    const own = files.filter((file) => format.ending.test(file));
    const signed = await mapFiles(spread(own, FILES_SAMPLED), (file) => hasSignature(file, format));
    if (signed.includes(true)) found.push({ format, files: own });
  }
  return found;
}

async function recogniseFile(file: string): Promise<Recognised | undefined> {
  if (isYaml(file) || isDarknetData(file) || isImageList(file)) return { format: yolo, files: [file] };
  // A file that has no signature is broken, and the format that it should have can say how.
  const format = (await recognise([file]))[0]?.format ?? FORMATS.find(({ ending }) => ending.test(file));
  return format === yolo ? undefined : format && { format, files: [file] };
}

/** The labels near a video that bear its name, or else all that are near it. */
async function recogniseVideo(video: string, reading: Reading): Promise<Recognised | undefined> {
  const namesakes = reading.files.filter((file) => clipKey(stemOf(file)) === clipKey(stemOf(video)));
  const isForVideo = ({ format }: Recognised) => format !== yolo && format !== voc;
  return (await recognise(namesakes)).find(isForVideo) ?? (await recognise(reading.files)).find(isForVideo);
}

async function recogniseFolder(reading: Reading): Promise<Recognised | undefined> {
  const described = FORMATS.map((format) => ({ format, files: format.manifests?.(reading) ?? [] }));
  const [first, ...others] = [...described, ...(await recognise(reading.files))].filter(({ files }) => files[0]);
  for (const format of new Set(others.map(({ format }) => format))) {
    if (format !== first!.format) reading.notes.push(`There are also ${format.name} labels here, which were not read.`);
  }
  return first;
}

/** An unpacked archive often has all its contents in one folder. */
function innermost(folder: string): string {
  const folders = new Folders(() => {});
  const [only, another] = folders.entriesOf(folder, "folder");
  if (!only || another || folders.entriesOf(folder).length > 0) return folder;
  return isRoleFolder(basename(only)) || splitCalled(basename(only)) ? folder : only;
}

function rootOfFile(file: string): string {
  const isInside = isRoleFolder(basename(dirname(file))) || basename(file) === ROBOFLOW_LABELS;
  return isInside ? dirname(dirname(file)) : dirname(file);
}

function reportUnlabelledVideos(drafts: readonly Draft[], reading: Reading): void {
  const used = new Set(drafts.flatMap(({ entries }) => entries.map(({ file }) => file)));
  if (reading.loneFile || ![...used].some(isVideo) || reading.problems.hasErrors()) return;
  for (const video of reading.files.filter((file) => isVideo(file) && !used.has(file))) {
    reading.labelFiles.missing++;
    reading.problems.warn("missing label file", reading.placeOf(video), "the video is left out");
  }
}

export async function readLabels(dataPath: string, options: Reading["options"]) {
  const status = await stat(dataPath).catch(() => undefined);
  if (!status) throw new UserError(`there is no data set at ${dataPath}: no such file or folder`);
  const [path, loneFile] = [resolve(dataPath), !status.isDirectory()];
  const reading = new Reading(loneFile ? rootOfFile(path) : innermost(path), loneFile, options);
  const isOneVideo = loneFile && isVideo(path);
  const hint = "Put its label file beside it, or give that file's path.";
  const noLabels = () => new UserError(`found no labels for the video ${dataPath}`, hint);
  const recogniseLone = isOneVideo ? recogniseVideo : recogniseFile;
  const found = await (loneFile ? recogniseLone(path, reading) : recogniseFolder(reading));
  if (!found && isOneVideo) throw noLabels();
  if (!found) throw new UserError(`found no labels that suavc can read in ${dataPath}`, HINT);

  const { format, files } = found;
  const read = await format.read(files, reading);
  // A label file may describe other videos too.
  const ofVideo = (draft: Draft) => ({ ...draft, entries: draft.entries.filter(({ file }) => file === path) });
  const drafts = isOneVideo ? read.map(ofVideo).filter(({ entries }) => entries.length > 0) : read;
  if (isOneVideo && drafts.length === 0 && !reading.problems.hasErrors()) throw noLabels();
  reportUnlabelledVideos(drafts, reading);
  return { format, drafts, reading, isOneCocoFile: loneFile && !isOneVideo && format === coco };
}
