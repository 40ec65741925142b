/** What the names of files and folders say: their kind, their split, their partner and their clip. */
import { basename, extname, posix, relative, sep } from "node:path";
import { unescape } from "node:querystring";

/** Folders that say what their files are, and not where they were taken. */
const ROLE =
  /^(images?|imgs?|img1|(jpeg|png)images|frames|videos?|sequences|annots?|anno?s?|xmls?|jsons?|txts?|yolo|gt|bbox(es)?|((yolo|voc|xml)[-_]?)?(annotations?|labels?)([-_]?(yolo|voc|xml|txt))?)$/i;
/** `train2017` and `obj_train_data` are splits; `test_flight` and `trainval` are not. */
const SPLIT =
  /^(?:(?:obj|instances|annotations?|labels?|coco)[-_])?(train|val|test)(?:ing|id|idation)?(?:[-_ ]?(?:\d{4}|set|data|dev|images|labels|annotations|coco))?$/i;
const SPLIT_WORD = /(train_?val|train|val|test)(?:idation|ing|id|-dev)?/gi;
const CAMERA_WORD = /(?<![^-_ ./])(?:(ir|tir|[lm]wir|infrared|thermal)|rgb|vis|visible)(?![^-_ ./])/gi;
const PAPERWORK = /^(read_?me|licen[cs]e|copying|notice|citation|changelog|requirements|notes?|info|classes)(?![a-z])/i;
const MASK_FOLDER = /masks?(?![a-z])|^segmentation/i;
const MASK_FILE = /[-_.](mask|pixels\d)$/i;
/** Label Studio puts one before the name of each file that is uploaded. A date is none. */
const UPLOAD_PREFIX = /^(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(-|__)/;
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

/** A split's word within a longer name, and the rest of the name: `val` and `uav_*_ir` for uav_valid_ir. */
export function splitIn(name: string): { split: string; rest: string } | undefined {
  const word = [...name.matchAll(SPLIT_WORD)].at(-1);
  const rest = word && `${name.slice(0, word.index)}*${name.slice(word.index + word[0].length)}`;
  return word && { split: folded(word[1]!).replace("_", ""), rest: folded(rest!) };
}

/** The same for the folders train/images and labels/Train. */
export function placeKey(folder: string): string {
  const parts = folder.split("/").filter((part) => part !== "." && !isRoleFolder(part));
  return folded(parts.map((part) => splitCalled(part) ?? part).join("/"));
}

/** The same for train/images/a.JPG and train/labels/a.txt. */
export const pairingKey = (name: string) => posix.join(placeKey(posix.dirname(name)), folded(stemOf(name)));

export const isCameraName = (word: string) => word.match(CAMERA_WORD)?.[0] === word;

/** By the last part of the path that names one camera, as `IR_label.json` and `images_rgb_train` do. */
export function cameraOf(name: string): string | undefined {
  if (name.search(CAMERA_WORD) === -1) return undefined;
  const camerasIn = (part: string) =>
    new Set([...part.matchAll(CAMERA_WORD)].map(([, infrared]) => (infrared ? "infrared" : "visible")));
  const [camera] =
    name
      .split("/")
      .map(camerasIn)
      .findLast(({ size }) => size === 1) ?? [];
  return camera;
}

/** A text that comes with a data set, and holds no labels. */
export const isPaperwork = (path: string) => PAPERWORK.test(basename(path));

export function isMask(name: string): boolean {
  const telling = name
    .split("/")
    .slice(0, -1)
    .findLast((folder) => MASK_FOLDER.test(folder) || /images$/i.test(folder));
  return MASK_FOLDER.test(telling ?? "") || MASK_FILE.test(stemOf(name));
}

export const withoutUploadPrefix = (name: string) => name.replace(UPLOAD_PREFIX, "");

/** `sky/a b.jpg` for /data/local-files/?d=sky/a%20b.jpg, or for a signed address that ends so. */
export const pathInAddress = (address: string) => unescape(address.replace(/^.*\?d=/, "").replace(/\?.*/, ""));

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
