/** What the names of files and folders say: their kind, their split, their partner and their clip. */
import { basename, extname, relative, sep } from "node:path";

/** Folders that say what their files are, and not where they were taken. */
const ROLE = /^(images?|imgs?|jpegimages|frames|videos?|annotations?|annots?|anno?s?|labels?|xmls?|gt)$/i;
/** `train2017` and `obj_train_data` are splits; `test_flight` and `trainval` are not. */
const SPLIT =
  /^(?:(?:obj|instances|annotations?|labels?|coco)[-_])?(train|val|test)(?:ing|id|idation)?(?:[-_ ]?(?:\d{4}|set|data|dev|images|labels|annotations|coco))?$/i;
const ROBOFLOW_SUFFIX = /_[a-z]+\.rf\.[0-9a-z]+$/i;
const CALLED_FRAME = /(?<=frame[-_ ]?)\d{1,15}(?![-_.]?\d)/;
const LAST_NUMBER = /\d{1,15}(?=\D*$)/;

/** Names match whatever their letter case, and whether or not accents are stored apart, as macOS does. */
export const folded = (name: string) => name.normalize().toLowerCase();

export const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

export const stemOf = (path: string) => basename(path, extname(path));

export const isRoleFolder = (name: string) => ROLE.test(name);

export function nameFrom(root: string, path: string): string {
  const name = path.startsWith(root + sep) ? path.slice(root.length + 1) : relative(root, path);
  return name.replaceAll(sep, "/").normalize() || ".";
}

/** `train`, `val` or `test`. */
export function splitCalled(name: string): string | undefined {
  return SPLIT.exec(name.trim())?.[1]!.toLowerCase();
}

/** The split that a file's folders put it in. */
export function splitOfFolders(name: string): string | undefined {
  return name.split("/").slice(0, -1).map(splitCalled).findLast(Boolean);
}

/** The same for train/images/a.JPG and train/labels/a.txt. */
export function pairingKey(name: string): string {
  const folders = name.split("/").slice(0, -1);
  return folded([...folders.filter((folder) => !isRoleFolder(folder)), stemOf(name)].join("/"));
}

/** A file's stem, less what Roboflow adds to each copy that it makes of a picture. */
export const originalOf = (path: string) => stemOf(path).replace(ROBOFLOW_SUFFIX, "");

/** A numbered file's series and its number: `hill/clip3_N_ir` and 17 for images/train/hill/clip3_017_ir.jpg. */
export function seriesOf(name: string): { series: string; number?: number } {
  const folders = name.split("/").slice(0, -1);
  const place = folders.filter((folder) => !isRoleFolder(folder) && !splitCalled(folder)).map(folded);
  const stem = folded(originalOf(name));
  const digits = CALLED_FRAME.exec(stem) ?? LAST_NUMBER.exec(stem);
  const pattern = digits ? `${stem.slice(0, digits.index)}N${stem.slice(digits.index + digits[0].length)}` : stem;
  return { series: [...place, pattern].join("/"), number: digits ? Number(digits[0]) : undefined };
}
