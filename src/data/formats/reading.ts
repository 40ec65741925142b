/** What every format's reader is given, and what it gives back. */
import { basename, dirname, posix } from "node:path";
import { messageOf } from "../../base/errors.js";
import { groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { mapFiles, readBytes, readPart } from "../../system/files.js";
import { decodeText } from "../../system/text.js";
import type { Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import type { ReadOptions } from "../dataset.js";
import { Folders } from "../folders.js";
import {
  cameraOf,
  folded,
  isMask,
  isRoleFolder,
  nameFrom,
  pairingKey,
  splitCalled,
  splitIn,
  stemOf,
} from "../names.js";
import { Findings, type Place } from "../problems.js";
import { turned } from "./shapes.js";

export interface Category {
  readonly name: string;
  /** What COCO results call it. */
  readonly id: number | string;
  /** The labels name no class, so `name` is only what such labels usually mean. */
  readonly nameless?: true;
}

/** A box as it was written, not yet checked against its image. */
export interface DraftBox {
  readonly at: Place;
  readonly box: Box;
  readonly category: Category;
  readonly crowd?: boolean;
  /** In degrees clockwise, about the top left corner. For a box in fractions, which only its image can turn. */
  readonly rotation?: number;
}

/** An image, or a frame of a video. */
export interface Entry {
  readonly at: Place;
  /** The image file, or the video. */
  readonly file: string;
  readonly boxes: readonly DraftBox[];
  readonly id?: number | string;
  /** As the labels state it. */
  readonly size?: Size;
  readonly split?: string;
  /** Only where the labels or the layout say so. Elsewhere, clips are guessed from names. */
  readonly clip?: string;
  readonly scene?: string;
  /** Its number in the clip, from 0. */
  readonly frame?: number;
  /** Nobody said whether it has a target. Without this, no boxes means that it was said to be empty. */
  readonly unlabelled?: true;
}

/** Entries that share one list of classes. */
export interface Draft {
  /** The label file or folder, for messages. */
  readonly source: string;
  readonly categories: readonly Category[];
  readonly entries: readonly Entry[];
  readonly synthetic?: boolean;
}

/** How much of a file its format is told from. */
const HEAD_BYTES = 16_384;
/** Folders whose pictures are masks or drawings, where the same names are found beside the folder. */
const DERIVED = /labels?$|^(gt|ground_?truth|annotations?|visuali[sz]|previews?|thumb|overlay)/i;

export interface Format {
  readonly name: string;
  /** For `--format`. */
  readonly key: string;
  /** Of its label files. */
  readonly ending: RegExp;
  /** Tells its label files from others by their first lines. */
  recognises(head: string, file: string, reading: Reading): boolean;
  /** Each video or folder of frames has a label file of its own. */
  readonly fileAClip?: boolean;
  /** Boxes are in fractions of the image's sides, and not in pixels. */
  readonly fractions?: boolean;
  /** Boxes over the image's edge are not clipped, since the format's own scorer does not clip them. */
  readonly keepsOverhang?: boolean;
  /** The sizes in its labels are so often wrong that they are checked at once. */
  readonly checksSizes?: boolean;
  /** Files in the root that describe the whole data set, and spare a search. */
  manifests?(reading: Reading): string[];
  read(files: readonly string[], reading: Reading): Promise<Draft[]>;
}

export function inPixels({ box, rotation = 0 }: DraftBox, { width, height }: Size, { fractions }: Format): Box {
  if (!fractions) return box;
  const scaled: Box = [box[0] * width, box[1] * height, box[2] * width, box[3] * height];
  return turned(scaled, rotation, [scaled[0], scaled[1]]);
}

/** The `read` of a format whose label files are read one after another, and share their classes. */
export function eachFile(readFile: (at: Place, reading: Reading) => Promise<Entry[] | undefined>): Format["read"] {
  return async (files, reading) => {
    const entries: Entry[][] = [];
    for (const file of files) entries.push((await readFile(reading.placeOf(file), reading)) ?? []);
    return reading.draftOf(entries.flat());
  };
}

/** Two names that lead to one file mean that a stale path was matched wrongly. */
export function distinctFiles(found: readonly { at: Place; written: string; file: string }[], { problems }: Reading) {
  return [...groupBy(found, ({ file }) => file)].map(([file, [first, ...others]]) => {
    for (const { at, written } of others) {
      if (written === first!.written) problems.warn("image listed twice", at, `${written} is listed already`);
      else problems.error("ambiguous image name", at, `${written} and ${first!.written} lead to one file`);
    }
    return file;
  });
}

export class Reading {
  readonly problems: Findings;
  readonly folders: Folders;
  readonly notes: string[] = [];
  readonly labelFiles = { empty: 0, missing: 0 };
  /** The files that were read whole. */
  readonly opened = new Set<string>();
  private readonly categories = new Map<string, Category>();
  private readonly splits = new Map<string, string | undefined>();
  private readonly heads = new Map<string, Promise<string>>();
  private readonly known: { files?: string[]; pictures?: string[]; stems?: Set<string> } = {};

  constructor(
    readonly root: string,
    /** The user named one label file, and not a folder. */
    readonly loneFile: boolean,
    readonly options: ReadOptions & { readonly splits?: readonly string[] },
  ) {
    this.problems = new Findings(root);
    this.folders = new Folders((file, reason) => this.problems.warn("unreadable entry", { file }, reason));
  }

  /** For reading the same files in another way. */
  afresh(): Reading {
    return new Reading(this.root, this.loneFile, this.options);
  }

  /** The data set's files. A lone label file may lie anywhere, so only the likely folders near it are searched. */
  get files(): string[] {
    const { folders, root } = this;
    const isLikely = (folder: string) =>
      isRoleFolder(basename(folder)) || /^(imagesets|splits?)$/i.test(basename(folder));
    const near = () =>
      folders.entriesOf(root, "folder").flatMap((folder) => (isLikely(folder) ? folders.walk(folder) : []));
    const all = () => (this.loneFile ? folders.entriesOf(root).concat(near()) : folders.walk(root));
    return (this.known.files ??= all().filter((file) => this.isSeen(file)));
  }

  get pictures(): string[] {
    return (this.known.pictures ??= this.picturesAmong(this.files));
  }

  /** The chosen camera's images, less masks and drawings of other images. */
  picturesAmong(files: readonly string[]): string[] {
    const images = files.filter((file) => isImage(file) && this.isSeen(file) && !isMask(this.nameOf(file)));
    const groups = groupBy(images, (file) => DERIVED.test(basename(dirname(file))) && dirname(file) !== this.root);
    if (groups.size < 2) return images;
    const originals = new Set(groups.get(false)!.map((file) => pairingKey(this.nameOf(file))));
    const hasOriginal = (name: string) => originals.has(pairingKey(posix.join(name, "../..", basename(name))));
    const derived = new Set(groups.get(true)!.filter((file) => hasOriginal(this.nameOf(file))));
    return images.filter((file) => !derived.has(file));
  }

  hasPictureCalled(stem: string): boolean {
    return (this.known.stems ??= new Set(this.pictures.map((file) => folded(stemOf(file))))).has(folded(stem));
  }

  /** It is not the other camera's. */
  isSeen(file: string): boolean {
    const { camera = "both" } = this.options;
    return camera === "both" || (cameraOf(this.nameOf(file)) ?? camera) === camera;
  }

  nameOf(path: string): string {
    return nameFrom(this.root, path);
  }

  /** A split's word in a longer name counts only beside a name that differs in nothing else: uav_train and uav_test. */
  splitNamedBy(path: string, kind: "file" | "folder" = "file"): string | undefined {
    const nameOf = (own: string) => (kind === "file" ? stemOf(own) : basename(own));
    const [plain, own] = [splitCalled(nameOf(path)), splitIn(nameOf(path))];
    if (this.loneFile) return undefined;
    if (plain || !own || !splitCalled(own.split)) return plain;
    const others = this.folders.entriesOf(dirname(path), kind).map((other) => splitIn(nameOf(other)));
    return others.some((other) => other?.rest === own.rest && other.split !== own.split) ? own.split : undefined;
  }

  private splitOfFolder(folder: string): string | undefined {
    if (folder === this.root || folder === dirname(folder) || /(^|\/)\.\.$/.test(this.nameOf(folder))) return undefined;
    if (!this.splits.has(folder)) {
      this.splits.set(folder, this.splitNamedBy(folder, "folder") ?? this.splitOfFolder(dirname(folder)));
    }
    return this.splits.get(folder);
  }

  /** A file, in the split that its folders name. */
  placeOf(file: string): Place {
    return { file, split: this.splitOfFolder(dirname(file)) };
  }

  /** A picture that has no label file. */
  bare(file: string, split = this.placeOf(file).split): Entry {
    this.labelFiles.missing++;
    return { at: { file, split }, file, split, boxes: [], unlabelled: true };
  }

  /** `encodingOf` is for a format whose files state their own. */
  async text(at: Place, encodingOf?: (bytes: Buffer) => string): Promise<string | undefined> {
    this.opened.add(at.file);
    try {
      const bytes = await readBytes(at.file);
      return decodeText(bytes, encodingOf?.(bytes));
    } catch (error) {
      return this.problems.error("unreadable label file", at, `cannot read it: ${messageOf(error)}`);
    }
  }

  headOf(file: string): Promise<string> {
    // Half a row would seem to have too few fields.
    const decode = (bytes: Buffer) =>
      bytes.length < HEAD_BYTES ? decodeText(bytes) : decodeText(bytes).replace(/[\r\n][^\r\n]{0,400}$/, "");
    if (!this.heads.has(file))
      this.heads.set(
        file,
        readPart(file, HEAD_BYTES).then(decode, () => ""),
      );
    return this.heads.get(file)!;
  }

  /** Those of `files` that begin as the format's do. */
  async filesIn(format: Format, files: readonly string[]): Promise<string[]> {
    const own = await mapFiles(files, async (file) =>
      format.recognises(await this.headOf(file), file, this) ? file : [],
    );
    return own.flat();
  }

  /** For a format that names classes box by box, or not at all. Spellings that differ in letter case are one class. */
  category(written?: string): Category {
    const [{ categories }, name] = [this, written?.trim() || "drone"];
    const category = categories.get(folded(name)) ?? {
      name,
      id: categories.size + 1,
      nameless: written ? undefined : true,
    };
    return categories.set(folded(name), category).get(folded(name))!;
  }

  /** With the classes that were named so far. */
  draftOf(entries: readonly Entry[], source = this.root): Draft[] {
    return [{ source, categories: [...this.categories.values()], entries }];
  }
}
