/** What every format's reader is given, and what it gives back. */
import { messageOf } from "../../base/errors.js";
import { groupBy } from "../../base/lists.js";
import { readPart } from "../../system/files.js";
import { decodeText, readText } from "../../system/text.js";
import type { Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import type { ReadOptions } from "../dataset.js";
import { Folders } from "../folders.js";
import { folded, isRoleFolder, nameFrom, splitOfFolders } from "../names.js";
import { Findings, type Place } from "../problems.js";

export interface Category {
  readonly name: string;
  /** What COCO results call it. */
  readonly id: number | string;
  /** The labels do not name it. */
  readonly nameless?: true;
}

/** A box as it was written, not yet checked against its image. */
export interface DraftBox {
  readonly at: Place;
  readonly box: Box;
  readonly category: Category;
  readonly crowd?: boolean;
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
  /** Nobody said that it is empty: it has no boxes (`listed`), is not mentioned (`unlisted`), or has no label file. */
  readonly unlabelled?: "listed" | "unlisted" | "no file";
}

/** Entries that share one list of classes. */
export interface Draft {
  /** The label file or folder, for messages. */
  readonly source: string;
  readonly categories: readonly Category[];
  readonly entries: readonly Entry[];
  readonly synthetic?: boolean;
}

/** How much of a file its signature is sought in. */
const SIGNATURE_BYTES = 16_384;

export interface Format {
  readonly name: string;
  /** Of its label files. */
  readonly ending: RegExp;
  /** Tells its label files from others by their first lines. */
  readonly signature: RegExp;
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

export async function hasSignature(file: string, { signature }: Format): Promise<boolean> {
  return signature.test(await readPart(file, SIGNATURE_BYTES).then(decodeText, () => ""));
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
  private readonly categories = new Map<string, Category>();
  private found?: string[];

  constructor(
    readonly root: string,
    /** The user named one label file, and not a folder. */
    readonly loneFile: boolean,
    readonly options: ReadOptions & { readonly splits?: readonly string[] },
  ) {
    this.problems = new Findings(root);
    this.folders = new Folders((file, reason) => this.problems.warn("unreadable entry", { file }, reason));
  }

  /** The data set's files. A lone label file may lie anywhere, so only the likely folders near it are searched. */
  get files(): string[] {
    const { folders, root } = this;
    const likely = () => folders.entriesOf(root, "folder").filter((folder) => isRoleFolder(this.nameOf(folder)));
    return (this.found ??= this.loneFile
      ? folders.entriesOf(root).concat(likely().flatMap((folder) => folders.walk(folder)))
      : folders.walk(root));
  }

  nameOf(path: string): string {
    return nameFrom(this.root, path);
  }

  /** A label file, in the split that its folders name. */
  placeOf(file: string): Place {
    return { file, split: this.loneFile ? undefined : splitOfFolders(this.nameOf(file)) };
  }

  text(at: Place): Promise<string | undefined> {
    return readText(at.file).catch((error: unknown) =>
      this.problems.error("unreadable label file", at, `cannot read it: ${messageOf(error)}`),
    );
  }

  /** For a format that names classes box by box. Spellings that differ in letter case are one class. */
  category(name = "drone"): Category {
    const [{ categories }, key] = [this, folded(name.trim())];
    if (!categories.has(key)) categories.set(key, { name: name.trim(), id: categories.size + 1 });
    return categories.get(key)!;
  }

  /** With the classes that were named so far. */
  draftOf(entries: readonly Entry[], source = this.root): Draft[] {
    return [{ source, categories: [...this.categories.values()], entries }];
  }
}
