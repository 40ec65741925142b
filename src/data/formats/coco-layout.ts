/** Where COCO data sets keep their label files and images. */
import { basename, dirname, join, resolve } from "node:path";
import { groupBy, spread } from "../../base/lists.js";
import { folded, isRoleFolder, pathInAddress, splitCalled, stemOf, withoutUploadPrefix } from "../names.js";
import type { Place } from "../problems.js";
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

/** Where a label file's images are usually kept. */
function usualFolders(labelFile: string, { root, folders }: Reading): string[] {
  const [beside, name] = [dirname(labelFile), splitNameOf(labelFile)];
  const roots = /^annotations$/i.test(basename(beside)) ? [dirname(beside), beside] : [beside, root];
  const own = [...new Set([name, splitCalled(name) ?? name])];
  const usual = [...own.flatMap((split) => [split, `${split}/images`, `images/${split}`]), "images", "data", ""];
  const places = basename(labelFile) === ROBOFLOW_LABELS ? ["", "images"] : usual;
  return [
    ...new Set(roots.flatMap((base) => places.flatMap((place) => folders.find(join(base, place), "folder") ?? []))),
  ];
}

/** As it is written, and as it was before Label Studio stored the file. */
function spellingsOf(written: string): string[] {
  const original = pathInAddress(written)
    .replace(/(^|\/)upload\/\d+\//, "$1")
    .replace(/[^\\/]*$/, withoutUploadPrefix);
  return [...new Set([written, pathInAddress(written), original])];
}

/** Returns a function that finds the only picture of a name, unless that is another split's or another clip's. */
function searchEverywhere({ split }: Place, reading: Reading) {
  const allowed = reading.pictures.filter((file) => !split || (reading.placeOf(file).split ?? split) === split);
  const byName = groupBy(allowed, (file) => folded(basename(file)));
  return (written: string): string | undefined => {
    const [name = "", folder = ""] = folded(written).split(/[\\/]/).reverse();
    const choices = byName.get(name) ?? [];
    const placed = choices.filter((file) => folded(basename(dirname(file))) === folder);
    const isNeutral = /^(\.*|data|media)$/.test(folder) || isRoleFolder(folder) || /upload[\\/]\d+[\\/]/.test(written);
    const [only, another] = placed.length > 0 || !isNeutral ? placed : choices;
    return another ? undefined : only;
  };
}

/** The images that a label file names: in the usual folder that holds most, or else wherever they lie. */
export function findImages<T>(labels: Place, items: readonly T[], nameOf: (item: T) => string, reading: Reading) {
  const { folders, root } = reading;
  const firstOf = (written: string, find: (spelling: string) => string | undefined) =>
    spellingsOf(written).reduce<string | undefined>((found, spelling) => found ?? find(spelling), undefined);
  const candidates = usualFolders(labels.file, reading);
  // A name that fits as written is better evidence than one that fits by its tail.
  const probes = spread(items, IMAGES_PROBED).map((item) => nameOf(item).replaceAll("\\", "/").slice(-1024));
  const scores = candidates.map(
    (folder) =>
      probes.filter((probe) => folders.find(resolve(folder, probe))).length +
      probes.filter((probe) => firstOf(probe, (name) => folders.locate([folder], name))).length,
  );
  const best = candidates[scores.indexOf(Math.max(1, ...scores))];
  const find = best ? (name: string) => folders.locate([best], name) : searchEverywhere(labels, reading);
  const searched = (best ? [best] : candidates).map((folder) => (folder === root ? root : reading.nameOf(folder)));
  const elsewhere = best ? "" : ", nor does one picture in the folders under it have that name";
  return {
    found: new Map(items.map((item) => [item, firstOf(nameOf(item), find)])),
    /** The message for one that was not found. */
    lacks: (name: string) => `${name} is not in ${searched.join(" or ")}${elsewhere}`,
  };
}
