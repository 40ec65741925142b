/** Where COCO data sets keep their label files and images. */
import { basename, dirname, join, resolve } from "node:path";
import { spread } from "../../base/lists.js";
import { splitCalled, stemOf } from "../names.js";
import type { Reading } from "./reading.js";

export const ROBOFLOW_LABELS = "_annotations.coco.json";
/** Enough images to tell which folder is meant, even when some are missing. */
const IMAGES_PROBED = 32;

/** `train2017` for annotations/instances_train2017.json. */
export function splitNameOf(labelFile: string): string {
  if (basename(labelFile) === ROBOFLOW_LABELS) return basename(dirname(labelFile));
  return stemOf(labelFile).replace(/^instances_/i, "");
}

/** The label files that the usual layouts have for `split`. There should be at most one. */
export function findCocoLabels(split: string, { root, folders }: Reading): string[] {
  const isWanted = (name: string) => (splitCalled(name) ?? name.toLowerCase()) === split.toLowerCase();
  // `train_v2` is train; `trainval` is not.
  const startsAsWanted = (name: string) => isWanted(name.replace(/[^a-z].*/i, ""));
  const jsonFiles = (folder: string) => folders.entriesOf(folder).filter((path) => /\.json$/i.test(path));

  const annotations = jsonFiles(join(root, "annotations"));
  const splitFolders = folders.entriesOf(root, "folder").filter((path) => isWanted(basename(path)));
  const layouts = [
    jsonFiles(root).filter((path) => isWanted(splitNameOf(path))),
    annotations.filter((path) => isWanted(splitNameOf(path))),
    annotations.filter((path) => /^instances_/i.test(basename(path)) && startsAsWanted(splitNameOf(path))),
    splitFolders.flatMap((path) => folders.find(join(path, ROBOFLOW_LABELS)) ?? []),
  ];
  return layouts.find((files) => files.length > 0) ?? [];
}

/** The folder that a label file's image names are relative to: of the usual places, the one that holds most. */
export function findImageFolder(labelFile: string, names: readonly string[], { root, folders }: Reading): string {
  const [beside, name] = [dirname(labelFile), splitNameOf(labelFile)];
  const roots = /^annotations$/i.test(basename(beside)) ? [dirname(beside), beside] : [beside, root];
  const own = [...new Set([name, splitCalled(name) ?? name])];
  const usual = [...own.flatMap((split) => [split, `${split}/images`, `images/${split}`]), "images", "data", ""];
  const places = basename(labelFile) === ROBOFLOW_LABELS ? ["", "images"] : usual;
  const candidates = roots.flatMap((base) => places.map((place) => join(base, place)));

  // A name that fits as written is better evidence than one that fits by its tail.
  const probes = spread(names, IMAGES_PROBED).map((probe) => probe.replaceAll("\\", "/").slice(-1024));
  const scores = candidates.map(
    (folder) =>
      probes.filter((probe) => folders.find(resolve(folder, probe))).length +
      probes.filter((probe) => folders.locate([folder], probe)).length,
  );
  return candidates[scores.indexOf(Math.max(...scores))]!;
}
