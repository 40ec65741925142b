/** `record.json`: a run's split, and all that it and the runs before it trained on, by content. */
import { existsSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { UserError } from "../../base/errors.js";
import type { DataPaths, OpenOptions } from "../../data/dataset.js";
import type { Entry } from "../../data/formats/reading.js";
import { LabelSet } from "../../data/label-set.js";
import { joinRecords, listPictures, recordSchema, type TrainingRecord } from "../../data/record.js";
import { isVideo } from "../../media/video.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { readJson } from "../../system/text.js";
import { locateCheckpoint } from "./checkpoint.js";
import { loadPins, pinInFormat1, PINS_FILE, type Pins } from "./pins.js";
import { openRun, readOptionsOfRun, type Run } from "./run.js";

const RECORD_FILE = "record.json";
const BY_NAME = "this older run recorded only its images' names and labels, so a renamed one may be scored";

export function saveRecord(folder: string, record: TrainingRecord): Promise<void> {
  return writeAtomically(join(folder, RECORD_FILE), `${JSON.stringify(record)}\n`);
}

/** In the run's own data a pin's name is enough. Elsewhere it is the file's name in any folder, with the same labels. */
async function findPinned(pins: Pins, path: string, isOwn: boolean, options: OpenOptions) {
  const set = await LabelSet.read(path, { ...options, unlabelled: "empty" });
  const images = isOwn ? [] : (await set.assemble("all", set.entries)).images;
  const labels = new Map(images.map(pinInFormat1));
  const keyOf = (name: string, labelled?: string) => (isOwn ? name : `${posix.basename(name)} ${labelled}`);
  const nameOf = ({ file, frame }: Entry) => set.reading.nameOf(file) + (isVideo(file) ? `#${frame}` : "");
  const pinned = (side: "train" | "val") => {
    const keys = new Set(pins[side].map(([name, labelled]) => keyOf(name, labelled)));
    return set.entries.filter((entry) => keys.has(keyOf(nameOf(entry), labels.get(nameOf(entry)))));
  };
  const [train, val] = [pinned("train"), pinned("val")];
  // Format 1 did not list the frames between the two, but they are cut the same way still.
  set.holdOut();
  const isSameCut = set.heldOut && val.length > 0 && set.splits.get("val")?.includes(val[0]!);
  const gap = isSameCut ? (set.splits.get("gap") ?? []) : [];
  await set.identify([...train, ...val, ...gap]);
  const list = (entries: readonly Entry[]) => listPictures(entries.map(set.contentOf));
  return { train: list(train), val: list(val), gap: list(gap) };
}

/**
 * A run of format 1 has only names. They are looked up in its own data or, if that is gone, in the data that is `given`.
 * Without either, it has no record.
 */
export async function loadRecord(run: Run, given: DataPaths = [], options: OpenOptions = {}) {
  const { folder, settings, detector } = run;
  if (existsSync(join(folder, RECORD_FILE)))
    return readJson(join(folder, RECORD_FILE), (content) => recordSchema.parse(content));
  if (!existsSync(join(folder, PINS_FILE))) return undefined;

  const pins = await loadPins(folder);
  const reading = { ...readOptionsOfRun(settings, options), classes: detector.classes };
  const find = (path: string, isOwn: boolean) =>
    findPinned(pins, path, isOwn, isOwn ? { format: options.format, camera: "both" } : reading).catch(
      (error: unknown) => {
        if (!(error instanceof UserError)) throw error;
        return undefined;
      },
    );
  const own = await find([settings.data].flat()[0]!, true);
  const isFound = own !== undefined && own.train.length > 0;
  const others = isFound ? [] : [given].flat();
  if (!isFound && others.length === 0) return undefined;
  const sides = joinRecords([own, ...(await Promise.all(others.map((path) => find(path, false))))]);
  const record: TrainingRecord = {
    ...sides,
    unlabelled: settings.unlabelled,
    caveats: [],
    ...(!isFound && { doubt: BY_NAME }),
  };
  return record;
}

/** Of a run's folder or checkpoint. An exported file has its own, if any. */
export async function recordAt(model: string, given?: DataPaths, options?: OpenOptions) {
  const { folder } = locateCheckpoint(model);
  return statSync(folder).isDirectory() ? loadRecord(await openRun(folder), given, options) : undefined;
}
