/** Where COCO data sets keep their label files and images. */
import { readdir } from "node:fs/promises";
import { basename, dirname, extname, join, resolve } from "node:path";
import { UserError } from "../errors.js";
import { isFile } from "./files.js";

const ROBOFLOW_LABELS = "_annotations.coco.json";
const VAL_NAMES = ["val", "valid", "validation"];
/** Enough images to tell which folder is meant, even when some are missing. */
const IMAGES_PROBED = 32;

export function describeCocoLayouts(split: string): string {
  return `${split}.json, annotations/instances_${split}*.json or ${split}/${ROBOFLOW_LABELS}`;
}

/** `train2017` for annotations/instances_train2017.json. */
export function splitNameOf(labelFile: string): string {
  if (basename(labelFile) === ROBOFLOW_LABELS) return basename(dirname(resolve(labelFile)));
  return basename(labelFile, extname(labelFile)).replace(/^instances_/i, "");
}

async function entriesOf(folder: string): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return names.sort().map((name) => join(folder, name));
}

export async function findCocoLabels(folder: string, split: string): Promise<string | undefined> {
  const wanted = VAL_NAMES.includes(split.toLowerCase()) ? VAL_NAMES : [split.toLowerCase()];
  const isWanted = (name: string) => wanted.includes(name.toLowerCase());
  // `train2017` and `train_v2` are train; `trainval` is not.
  const startsAsWanted = (name: string) => isWanted(name.replace(/[^a-z].*/i, ""));
  const jsonFiles = (paths: string[]) => paths.filter((path) => /\.json$/i.test(path));

  const top = await entriesOf(folder);
  const annotations = jsonFiles(await entriesOf(join(folder, "annotations")));
  const layouts = [
    jsonFiles(top).filter((path) => isWanted(splitNameOf(path))),
    annotations.filter((path) => isWanted(splitNameOf(path))),
    annotations.filter((path) => /^instances_/i.test(basename(path)) && startsAsWanted(splitNameOf(path))),
    top.filter((path) => isWanted(basename(path))).map((path) => join(path, ROBOFLOW_LABELS)),
  ];
  for (const candidates of layouts) {
    const exists = await Promise.all(candidates.map(isFile));
    const found = candidates.filter((_, index) => exists[index]);
    if (found.length > 1) {
      throw new UserError(
        `${folder} has ${found.length} label files for the split "${split}": ${found.join(", ")}`,
        "Move the others away, or give the path of the one to use.",
      );
    }
    if (found[0]) return found[0];
  }
  return undefined;
}

/** The folder that a label file's image names are relative to: of the usual places, the one that holds most. */
export async function findImageFolder(labelFile: string, imageNames: readonly string[]): Promise<string> {
  const [beside, name] = [dirname(labelFile), splitNameOf(labelFile)];
  const roots = basename(resolve(beside)) === "annotations" ? [join(beside, ".."), beside] : [beside];
  const places = basename(labelFile) === ROBOFLOW_LABELS ? [""] : [name, join("images", name), "images", ""];
  const folders = roots.flatMap((root) => places.map((place) => join(root, place)));

  const stride = Math.ceil(imageNames.length / IMAGES_PROBED);
  const probes = imageNames.filter((_, index) => index % stride === 0);
  const counts = await Promise.all(
    folders.map(async (folder) => {
      const found = await Promise.all(probes.map((probe) => isFile(resolve(folder, probe))));
      return found.filter(Boolean).length;
    }),
  );
  return folders[counts.indexOf(Math.max(...counts))]!;
}
