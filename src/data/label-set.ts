/** One data set's labels, sorted into splits and not yet checked against their pictures. */
import { isAbsolute, relative } from "node:path";
import { counted, groupBy } from "../base/lists.js";
import { isImage } from "../media/images.js";
import { isVideo } from "../media/video.js";
import { mapFiles } from "../system/files.js";
import { assemble } from "./assemble.js";
import { classesInUse, isNameless, numberClasses } from "./classes.js";
import type { OpenOptions, Split } from "./dataset.js";
import { splitNameOf } from "./formats/coco-layout.js";
import { readLabels } from "./formats/index.js";
import type { Draft, Entry, Reading } from "./formats/reading.js";
import { isYaml } from "./formats/yolo-layout.js";
import { holdOut } from "./hold-out.js";
import { splitCalled, splitOfFolders } from "./names.js";
import { contentDigest, sideFinder, type Content, type Side } from "./record.js";
import { noteUnlabelled } from "./unlabelled.js";

type Labels = Awaited<ReturnType<typeof readLabels>>;

export const canonicalSplit = (split: string) => splitCalled(split) ?? split;

/** Many a data.yaml names its training folder as val too, because some val must be named. */
function isCopyOf(val: readonly Entry[], train: readonly Entry[]): boolean {
  const keyOf = ({ file, frame }: Entry) => `${frame} ${file}`;
  const inTrain = new Set(val.length === train.length ? train.map(keyOf) : []);
  return val.every((entry) => inTrain.has(keyOf(entry)));
}

export class LabelSet {
  readonly reading: Reading;
  /** Images that name no split are train, unless others are called that; then they are `loose`. */
  readonly splits = new Map<string, readonly Entry[]>();
  loose: readonly Entry[] = [];
  /** Those that nobody labelled, which are in no split. */
  unlabelled: readonly Entry[] = [];
  /** Whether suavc chose the val split. */
  heldOut = false;
  readonly caveats: string[] = [];
  /** Each file's, once `identify` has been given it. */
  readonly digests = new Map<string, string>();

  private constructor(
    readonly path: string,
    readonly labels: Labels,
    private readonly options: OpenOptions,
  ) {
    this.reading = labels.reading;
  }

  static async read(path: string, options: OpenOptions): Promise<LabelSet> {
    const { record, unlabelled = record?.unlabelled, camera = record?.camera } = options;
    const splits = options.splits?.map(canonicalSplit);
    const set = new LabelSet(path, await readLabels(path, { ...options, splits, unlabelled, camera }), options);
    const entries = set.labels.drafts.flatMap((draft) => draft.entries);
    const unknown = options.unlabelled === "empty" ? [] : entries.filter((entry) => entry.unlabelled);
    // A run was told that its own unlabelled frames are empty, which says nothing of any others.
    const sideOf = sideFinder(record);
    if (unlabelled === "empty") await set.identify(unknown);
    set.unlabelled = unknown.filter((entry) => unlabelled !== "empty" || !sideOf(set.contentOf(entry)));
    noteUnlabelled(set.unlabelled, set.reading);
    const leftOut = new Set(set.unlabelled);
    set.sort(entries.filter((entry) => !leftOut.has(entry)));
    if (set.splits.size === 0 && !set.reading.problems.hasErrors()) {
      const hint = entries.length > 0 ? "If its frames show no target, pass --unlabelled empty." : undefined;
      const file = set.labels.drafts[0]?.source ?? set.reading.root;
      set.reading.problems.error("no images", { file }, "it has no labelled images", hint);
    }
    return set;
  }

  private sort(entries: readonly Entry[]): void {
    const given = groupBy(entries, ({ split }) => split);
    for (const [split, own] of given) if (split !== undefined) this.splits.set(split, own);
    const [loose = [], train, val] = [undefined, "train", "val"].map((split) => given.get(split));
    if (train) this.loose = loose;
    else if (loose.length > 0) this.splits.set("train", loose);
    if (val && isCopyOf(val, train ?? loose)) {
      this.reading.notes.push("Its val split is all of train, so it does not count.");
      this.splits.delete("val");
    }
  }

  get entries(): Entry[] {
    return [...this.splits.values(), this.loose].flat();
  }

  /** A split whose labels cannot be read has no images, and yet exists. */
  has(split: string): boolean {
    return this.splits.has(split) || this.reading.problems.splitsWithErrors().has(split);
  }

  get isUnsplit(): boolean {
    return this.entries.every(({ split }) => split === undefined);
  }

  /** The split that it is all of, when its path is such as `val.json` or `data/test`. */
  get splitOfPath(): string | undefined {
    return this.isUnsplit ? splitCalled(splitNameOf(this.path)) : undefined;
  }

  async identify(entries: readonly Entry[]): Promise<void> {
    const files = [...new Set(entries.map(({ file }) => file))].filter((file) => !this.digests.has(file));
    // A file that cannot be read matches no other, and is reported when it is decoded.
    const digestOf = (file: string) => contentDigest(file).catch(() => Buffer.from(file).toString("base64url"));
    await mapFiles(files, async (file) => this.digests.set(file, await digestOf(file)));
  }

  /** One that `identify` was not given matches nothing. */
  readonly contentOf = ({ file, frame }: Entry): Content => ({
    digest: this.digests.get(file) ?? "",
    frame: isVideo(file) ? frame : undefined,
  });

  /** Cuts a val split from train, unless it has one. `sideOf` is where an earlier run put an image. */
  holdOut(sideOf: (entry: Entry) => Side | undefined = () => undefined): void {
    const { reading, loose } = this;
    const message = `${counted(loose.length, "image")} such as this are in no split, and are left out`;
    if (loose.length > 0) reading.problems.warn("images in no split", { file: loose[0]!.file }, message);
    const train = this.splits.get("train");
    if (!train || this.has("val")) return;

    if (!reading.loneFile || this.labels.format.manifests?.(reading).some(isYaml)) this.warnOfUnusedVal();
    const { roles } = this.numbering(this.labels.drafts);
    const hasTarget = ({ boxes }: Entry) => boxes.some(({ category }) => typeof roles.get(category) !== "string");
    const { val, gap, note, caveat } = holdOut(train, { nameOf: (file) => reading.nameOf(file), hasTarget, sideOf });
    reading.notes.push(note);
    if (caveat) this.caveats.push(caveat);
    const taken = new Set([...val, ...gap]);
    this.heldOut = true;
    this.divide({ train: train.filter((entry) => !taken.has(entry)), val, gap });
  }

  /** Its named classes that are none of `classes`, and that neither `--map` nor the default makes something else. */
  classesBeyond(classes: readonly string[]): string[] {
    const { drafts } = this.labels;
    return numberClasses(drafts, drafts, classes, this.options.map).lacking.filter((name) => !isNameless({ name }));
  }

  classesInUse(): string[] {
    return classesInUse(this.labels.drafts, this.options.map);
  }

  /** Replaces splits, and drops those that it empties. */
  divide(splits: Readonly<Record<string, readonly Entry[]>>): void {
    for (const [name, own] of Object.entries(splits)) {
      if (own.length > 0) this.splits.set(name, own);
      else this.splits.delete(name);
    }
  }

  /** Whoever made a val folder expects it to be used. */
  private warnOfUnusedVal(): void {
    const { drafts, reading } = this.labels;
    const used = new Set(drafts.flatMap(({ entries }) => entries.map(({ file }) => file)));
    const unused = reading.folders
      .walk(reading.root)
      .filter((file) => (isImage(file) || isVideo(file)) && !used.has(file))
      .filter((file) => splitOfFolders(reading.nameOf(file)) === "val");
    if (unused.length === 0) return;
    const message = `the labels that were read do not name ${counted(unused.length, "file")} such as this, so val is cut from train`;
    reading.problems.warn("val folder not used", { file: unused[0]! }, message);
  }

  private numbering(drafts: readonly Draft[], classes = this.options.classes) {
    const { map, record } = this.options;
    return numberClasses(drafts, this.labels.drafts, classes, { ...record?.map, ...map });
  }

  /** Checks some of its entries against their pictures. They keep the order of the labels. */
  async assemble(name: string, entries: readonly Entry[], classes?: readonly string[]): Promise<Split> {
    const { format, reading, drafts: whole } = this.labels;
    const own = new Set(entries);
    const used = whole.filter((draft) => draft.entries.some((entry) => own.has(entry)));
    const drafts = used.map((draft) => ({ ...draft, entries: draft.entries.filter((entry) => own.has(entry)) }));
    // The label file, by the kind of path that the user gave, and the split where it holds more than one.
    const [only, another] = used;
    const file = !only || another ? this.path : isAbsolute(this.path) ? only.source : relative(".", only.source) || ".";
    const isWhole = name === "all" || used.every((draft) => draft.entries.every((entry) => own.has(entry)));
    const source = isWhole && (!another || this.splits.size === 1) ? file : `${file} (${name})`;
    const parts = await assemble(drafts, format, reading, this.numbering(drafts, classes));
    return { name, source, leftOut: [], caveats: [], ...parts };
  }

  /** Those that bear on some splits, or all. A val that was cut from train shares its label files, and their faults. */
  problems(splits?: readonly string[]) {
    return this.reading.problems.list(splits && [...splits, ...(this.heldOut ? ["train"] : [])]);
  }
}
