/** Reads a data set's labels: in their format, for one camera, and in the splits that their owner gave. */
import { stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import { UserError } from "../../base/errors.js";
import { firstFew, groupBy } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import { Folders } from "../folders.js";
import { cameraOf, isRoleFolder, splitCalled, splitIn } from "../names.js";
import { ROBOFLOW_LABELS } from "./coco-layout.js";
import { coco } from "./coco.js";
import { entriesOf, openVideo } from "./footage.js";
import { Reading, type Draft, type Entry, type Format } from "./reading.js";
import { candidatesForFile, candidatesForFolder, mayBeLabels, noLabelsIn, readCandidates } from "./recognise.js";
import { applySplitLists } from "./split-lists.js";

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

const entriesIn = (drafts: readonly Draft[]) => drafts.flatMap(({ entries }) => entries);
const keeping = (drafts: readonly Draft[], isKept: (entry: Entry) => boolean) =>
  drafts.map((draft) => ({ ...draft, entries: draft.entries.filter(isKept) }));

/** Pictures and videos with no label file. A video that is left out need not be readable. */
async function bareEntries(files: readonly string[], reading: Reading): Promise<Entry[]> {
  const entries: Entry[][] = [];
  for (const file of files) {
    const entry = reading.bare(file);
    const footage = isVideo(file) && (await openVideo(file, entry.at, reading, reading.options.unlabelled === "empty"));
    if (footage) entries.push(entriesOf({ at: entry.at, footage, labels: [] }, reading));
    else if (!isVideo(file)) entries.push([entry]);
  }
  return entries.flat();
}

/** Footage that the user says has no target. */
const NO_LABELS: Format = {
  name: "no labels",
  key: "",
  ending: /$^/,
  recognises: () => false,
  read: async (files, reading) => reading.draftOf(await bareEntries(files, reading)),
};

/** Where each clip has a label file, the clips that have none. */
async function withUnlabelledClips(drafts: Draft[], format: Format, reading: Reading): Promise<Draft[]> {
  const used = new Set(entriesIn(drafts).map(({ file }) => file));
  if (reading.loneFile || !drafts[0] || reading.problems.hasErrors()) return drafts;
  const usedFolders = new Set([reading.root, ...[...used].map(dirname)]);
  const folders = () => reading.pictures.filter((file) => format.fileAClip && !usedFolders.has(dirname(file)));
  const bare = [...used].some(isVideo) ? reading.files.filter((file) => isVideo(file) && !used.has(file)) : folders();
  return drafts.with(0, { ...drafts[0], entries: drafts[0].entries.concat(await bareEntries(bare, reading)) });
}

/** A frame that one label file passes over may be labelled in another. */
function withoutNeedlessUnknowns(drafts: Draft[]): Draft[] {
  const frames = entriesIn(drafts).filter(({ frame }) => frame !== undefined);
  const needless = [...groupBy(frames, ({ file, frame }) => `${frame} ${file}`).values()].flatMap((copies) => {
    const unknown = copies.filter(({ unlabelled }) => unlabelled);
    return unknown.slice(unknown.length === copies.length ? 1 : 0);
  });
  const dropped = new Set(needless);
  return keeping(drafts, (entry) => !dropped.has(entry));
}

const camerasOf = (files: readonly string[], reading: Reading) =>
  groupBy(new Set(files), (file) => cameraOf(reading.nameOf(file)));

/** A detector for one camera is neither trained nor scored on the other's frames, unless that is asked for. */
function chooseCamera(labelled: readonly string[], reading: Reading): string {
  if (reading.options.camera) return reading.options.camera;
  const cameras = camerasOf(labelled, reading);
  const [infrared, visible] = ["infrared", "visible"].map((camera) => cameras.get(camera)?.[0]);
  if (!infrared || !visible) return infrared ? "infrared" : visible ? "visible" : "both";
  throw new UserError(
    `${reading.root} has two cameras: infrared, such as ${reading.nameOf(infrared)}, ` +
      `and visible, such as ${reading.nameOf(visible)}`,
    "Choose with --camera infrared, --camera visible or --camera both.",
  );
}

/** A picture's own name says which camera took it, or else its label file's does. */
function ofChosenCamera(drafts: Draft[], reading: Reading): Draft[] {
  const entries = entriesIn(drafts);
  const pictures = entries.map(({ file }) => file);
  const untold = new Set(camerasOf(pictures, reading).get(undefined));
  const tellingFile = ({ file, at }: Entry) => (untold.has(file) ? at.file : file);
  const camera = chooseCamera(entries.filter(({ unlabelled }) => !unlabelled).map(tellingFile), reading);
  if (camera === "both") return drafts;
  const others = new Set(
    camerasOf(entries.map(tellingFile), reading).get(camera === "visible" ? "infrared" : "visible"),
  );
  return keeping(drafts, (entry) => !others.has(tellingFile(entry)));
}

function checkClassNames(drafts: readonly Draft[], reading: Reading): void {
  for (const { source, categories, entries } of drafts) {
    const garbled = categories.find(({ name }) => name.includes("\uFFFD"));
    if (!garbled) continue;
    const isDescribed = source !== reading.root;
    const box = entries.flatMap(({ boxes }) => boxes).find(({ category }) => category === garbled);
    const [at, message] = [
      isDescribed || !box ? { file: source } : box.at,
      `the class ${garbled.name} is not in UTF-8`,
    ];
    reading.problems.error("unreadable label file", at, message, "Save the file that names it as UTF-8.");
  }
}

export async function readLabels(dataPath: string, options: Reading["options"]) {
  const status = await stat(dataPath).catch(() => undefined);
  if (!status) throw new UserError(`there is no data set at ${dataPath}: no such file or folder`);
  const [path, loneFile] = [resolve(dataPath), !status.isDirectory()];
  const survey = new Reading(loneFile ? rootOfFile(path) : innermost(path), loneFile, options);
  const isOneVideo = loneFile && isVideo(path);
  const found = loneFile
    ? { own: await candidatesForFile(path, survey), others: [] }
    : await candidatesForFolder(survey);
  const files = loneFile ? [path] : survey.files;

  const readAsEmpty = async () => {
    const media = loneFile ? files.filter(isVideo) : [...survey.pictures, ...files.filter(isVideo)];
    if (options.unlabelled === "empty" && media.length > 0 && !files.some(mayBeLabels)) {
      return readCandidates([{ format: NO_LABELS, files: media, known: [] }], survey.afresh());
    }
    if (!isOneVideo) throw await noLabelsIn(dataPath, files, survey);
    const hint =
      "Put its label file beside it, or give that file's path. If it shows no target, pass --unlabelled empty.";
    throw new UserError(`found no labels for the video ${dataPath}`, hint);
  };
  // Refusing now spares the opening of every video.
  if (!loneFile && found.own.length === 1) chooseCamera(found.own[0]!.known, survey);
  let labels = await (found.own.length > 0 ? readCandidates(found.own, survey) : readAsEmpty());
  if (isOneVideo) {
    // A label file may describe other videos too.
    const own = keeping(labels.drafts, ({ file }) => file === path).filter(({ entries }) => entries.length > 0);
    labels = own.length > 0 || labels.reading.problems.hasErrors() ? { ...labels, drafts: own } : await readAsEmpty();
  }

  const { format, reading, isManifest = false } = labels;
  for (const { format } of found.others) {
    reading.notes.push(`There are also ${format.name} labels here, which --format ${format.key} would read.`);
  }
  const copies = reading.folders.copies.map((copy) => reading.nameOf(copy));
  if (copies.length > 0) reading.notes.push(`Passed over as copies: ${firstFew(copies)}.`);
  checkClassNames(labels.drafts, reading);
  let drafts = withoutNeedlessUnknowns(await withUnlabelledClips(labels.drafts, format, reading));
  // One clip, or a file that is named as a split, is given to be used as it is.
  const isPart = loneFile && (splitIn(basename(path)) || new Set(entriesIn(drafts).map(({ file }) => file)).size < 2);
  if (!isPart) drafts = await applySplitLists(drafts, isManifest, reading);
  drafts = ofChosenCamera(drafts, reading);
  return { format, drafts, reading, isOneCocoFile: loneFile && !isOneVideo && format === coco };
}
