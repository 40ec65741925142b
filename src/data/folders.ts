/** Finds files by the names that label files give them. Each folder is listed once, so a look-up costs no I/O. */
import { readdirSync, readFileSync, realpathSync, statSync, type Dirent, type Stats } from "node:fs";
import { basename, dirname, join, resolve, win32 } from "node:path";
import { messageOf } from "../base/errors.js";
import { groupBy } from "../base/lists.js";
import { isImage } from "../media/images.js";
import { isVideo } from "../media/video.js";
import { folded, isRoleFolder, naturalOrder, splitCalled } from "./names.js";

type Kind = "file" | "folder";

interface Listing {
  readonly kinds: ReadonlyMap<string, Kind>;
  byFoldedName?: ReadonlyMap<string, string[]>;
  readonly sorted: Partial<Record<Kind, readonly string[]>>;
}

/** No real path has more parts. */
const DEEPEST = 64;

const isLitter = (name: string) => name.startsWith(".") || name === "__MACOSX";

/** As file managers and people name a second copy. */
const COPY = /^copy of |( - copy| copy|[-_. ](copy|backup|bak))( ?\(?\d+\)?)?(?=(\.\w+)?$)/i;
/** Only of a folder such as `labels`, since an old flight is another flight. */
const OLD_COPY = /[-_. ](old|orig)$/i;
/** As a browser names a second download, but also as Windows names a series of photographs. */
const NUMBERED_COPY = / ?\(\d+\)(?=\.\w+$)/;

function hasSameBytes(path: string, other: string): boolean {
  try {
    return readFileSync(path).equals(readFileSync(other));
  } catch {
    return false;
  }
}

/** Only beside its original. */
function isCopy(folder: string, name: string, kinds: Listing["kinds"]): boolean {
  const originalBy = (mark: RegExp) =>
    mark.test(name) && kinds.has(name.replace(mark, "")) ? name.replace(mark, "") : "";
  const twin = isImage(name) || isVideo(name) ? "" : originalBy(NUMBERED_COPY);
  if (originalBy(COPY) || isRoleFolder(originalBy(OLD_COPY))) return true;
  return twin !== "" && hasSameBytes(join(folder, name), join(folder, twin));
}

const kindOf = (entry: Dirent | Stats | undefined): Kind | undefined =>
  entry?.isDirectory() ? "folder" : entry?.isFile() ? "file" : undefined;

function kindAt(path: string): Kind | undefined {
  try {
    return kindOf(statSync(path, { throwIfNoEntry: false }));
  } catch {
    return undefined;
  }
}

export class Folders {
  /** The files and folders that listings have passed over. */
  readonly copies: string[] = [];
  private readonly listings = new Map<string, Listing>();
  private readonly spellings = new Map<string, string | undefined>();

  constructor(private readonly onUnreadable: (path: string, reason: string) => void) {}

  private list(folder: string): Listing {
    const known = this.listings.get(folder);
    if (known) return known;
    const kinds = new Map<string, Kind>();
    try {
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        const kind = kindOf(entry) ?? kindAt(join(folder, entry.name));
        if (kind) kinds.set(entry.name, kind);
        else if (!isLitter(entry.name)) this.onUnreadable(join(folder, entry.name), "it leads to no file or folder");
      }
    } catch (error) {
      this.onUnreadable(folder, messageOf(error));
    }
    this.listings.set(folder, { kinds, sorted: {} });
    return this.list(folder);
  }

  /** The path as the disk spells it. An exact name comes first; any other must be the only one that fits. */
  find(path: string, kind: Kind = "file"): string | undefined {
    if (kind === "file") return this.findInParent(path, kind);
    if (!this.spellings.has(path)) {
      this.spellings.set(path, kindAt(path) === "folder" ? path : this.findInParent(path, kind));
    }
    return this.spellings.get(path);
  }

  private findInParent(path: string, kind: Kind): string | undefined {
    const folder = dirname(path) === path ? undefined : this.find(dirname(path), "folder");
    if (folder === undefined) return undefined;
    const [listing, name] = [this.list(folder), basename(path)];
    if (listing.kinds.get(name) === kind) return join(folder, name);
    listing.byFoldedName ??= groupBy(listing.kinds.keys(), folded);
    const [only, another] = listing.byFoldedName.get(folded(name)) ?? [];
    return only !== undefined && !another && listing.kinds.get(only) === kind ? join(folder, only) : undefined;
  }

  /** Where images are kept in a folder a clip, `1.jpg` is not the `clipB/1.jpg` that is missing. */
  private isNamesake(found: string, lostFolder: string, written: string): boolean {
    const isNeutral = /^\.+$/.test(lostFolder) || isRoleFolder(lostFolder) || splitCalled(lostFolder);
    if (!isImage(found) || isNeutral || folded(lostFolder) === folded(basename(dirname(found)))) return false;
    return this.entriesOf(dirname(found), "folder").some((clip) =>
      // An absolute path's last folder is usually just where the data set once lay.
      win32.isAbsolute(written) ? this.find(join(clip, basename(found))) : this.entriesOf(clip).some(isImage),
    );
  }

  /** A path that may have been written on another machine: as it stands, or else its longest tail that exists. */
  locate(bases: readonly string[], written: string, kind: Kind = "file"): string | undefined {
    const parts = written.trim().split(/[\\/]/).slice(-DEEPEST);
    for (let dropped = 0; dropped < parts.length; dropped++) {
      const tail = parts.slice(dropped).join("/");
      if (dropped > 0 && tail === "") continue;
      for (const base of bases) {
        const found = this.find(resolve(base, tail), kind);
        const lost = dropped === parts.length - 1 ? parts[dropped - 1] : undefined;
        if (found && !(lost && this.isNamesake(found, lost, written))) return found;
      }
    }
    return undefined;
  }

  /** With frame2 before frame10. Copies, hidden entries and macOS's archive litter are left out. */
  entriesOf(folder: string, kind: Kind = "file"): readonly string[] {
    const spelt = this.find(folder, "folder");
    if (spelt === undefined) return [];
    const { kinds, sorted } = this.list(spelt);
    if (sorted[kind]) return sorted[kind];
    const names = [...kinds.keys()].filter((name) => kinds.get(name) === kind && !isLitter(name));
    const groups = groupBy(names.sort().sort(naturalOrder), (name) => isCopy(spelt, name, kinds));
    for (const name of groups.get(true) ?? []) this.copies.push(join(spelt, name));
    return (sorted[kind] = (groups.get(false) ?? []).map((name) => join(spelt, name)));
  }

  /** Every file under `folder`. Links are followed, but no folder is entered twice. */
  walk(folder: string, entered = new Set<string>()): string[] {
    const spelt = this.find(folder, "folder");
    if (spelt === undefined || entered.has(realpathSync(spelt))) return [];
    entered.add(realpathSync(spelt));
    return this.entriesOf(spelt).concat(this.entriesOf(spelt, "folder").flatMap((inner) => this.walk(inner, entered)));
  }
}
