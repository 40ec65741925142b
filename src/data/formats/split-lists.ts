/** The lists in which a data set's owner says what is train, val and test: wherever they lie, whatever the format. */
import { basename, dirname } from "node:path";
import { counted, groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import { folded, isCameraName, placeKey, splitCalled, splitIn, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import type { Draft, Entry, Reading } from "./reading.js";
import { isRecord, readLines, readTable, readYaml, type Row } from "./syntax.js";

const LIST = /\.(txt|csv|lst|list)$/i;
const HEADING = /^"?(file|image|img|video|clip|seq(uence)?)?s?[-_ ]?(name|path|id)?"?$/i;
/** Its rows are train's, unless another list of its set has them. */
const TRAIN_AND_VAL = "trainval";

/** A row of a list, in the split `at.split`. The lists of one `set` divide the data in one way. */
type Listed = Row & { readonly set: string };

/** splits.json or splits.yaml, with a list a split; or split.csv, with a column that names each row's. */
async function readSplitFile(file: string, reading: Reading): Promise<Listed[]> {
  const rowOf = (text: unknown, key = "", line?: number) =>
    typeof text === "string" && splitCalled(key)
      ? { at: { file, line, split: splitCalled(key) }, text, set: file }
      : [];
  if (!LIST.test(file)) {
    const lists = (await readYaml({ file }, reading))?.value;
    const keyed = Object.entries(isRecord(lists) ? lists : {});
    return keyed.flatMap(([key, names]) => (Array.isArray(names) ? names.flatMap((name) => rowOf(name, key)) : []));
  }
  const columnOf = (names: string[]) => names.find((name) => /^(split|subset|set|partition)$/.test(name));
  const table = await readTable({ file }, (names) => columnOf(names) !== undefined, reading);
  if (!table) return [];
  const [split, name] = [columnOf(table.names)!, table.names.find((own) => own !== "id" && own && HEADING.test(own))];
  return table.rows.flatMap(({ cell, line }) => {
    // A word such as `unused` leaves a picture out, but a mistyped `val` must not.
    const [word = "", at] = [cell(split), { file, line }];
    const isMistyped = !splitCalled(word) && splitCalled(splitIn(word.normalize("NFKC"))?.split ?? "");
    if (isMistyped) return reading.problems.error("malformed label", at, `${word} is not train, val or test`) ?? [];
    return rowOf(cell(name ?? "id"), word, line);
  });
}

async function readLists(reading: Reading): Promise<Listed[]> {
  const unread = reading.files.filter((file) => !reading.opened.has(file));
  const lists = unread.flatMap((file) => {
    const named = LIST.test(file) && !reading.hasPictureCalled(stemOf(file)) ? splitIn(stemOf(file)) : undefined;
    const isPlain = splitCalled(stemOf(file)) !== undefined || named?.rest === "*";
    const split = isPlain || named?.split === TRAIN_AND_VAL ? named?.split : named && reading.splitNamedBy(file);
    return split ? { file, split, isPlain } : [];
  });
  // VOC has other lists for other tasks, and for each class.
  const isMain = ({ file }: Place) => /imagesets[\\/]main$/i.test(dirname(file));
  const isOtherTask = (list: Place) => /^imagesets$/i.test(basename(dirname(dirname(list.file)))) && !isMain(list);
  const withPlain = new Set(lists.filter(({ isPlain }) => isPlain).map(({ file }) => dirname(file)));
  const chosen = lists
    .filter((list) => !isOtherTask(list) || !lists.some(isMain))
    .filter(({ file, isPlain }) => isPlain || !withPlain.has(dirname(file)));

  const rows = chosen.map(async ({ file, split, isPlain }) => {
    const set = `${dirname(file)} ${isPlain ? "" : splitIn(stemOf(file))!.rest}`;
    // Rows of numbers are labels.
    const names = (await readLines({ file, split }, reading)).filter(({ text }) => !/^([-\d.]+[\s,;]+){3}/.test(text));
    return names.map((row) => ({ ...row, set }));
  });
  const splitFiles = unread.filter((file) => /split[^\\/]*\.(json|ya?ml|csv)$/i.test(basename(file)));
  const whole = splitFiles.filter((file) => !chosen.some((list) => list.file === file));
  return (await Promise.all([...rows, ...whole.map((file) => readSplitFile(file, reading))])).flat();
}

/** A path's parts from the last, less its ending and the folders that say only what their files are. */
function partsOf(path: string): string[] {
  const hasEnding = isImage(path) || isVideo(path) || /\.(xml|json|txt|csv)$/i.test(path);
  const parts = folded(hasEnding ? path.replace(/\.\w+$/, "") : path)
    .split(/[\\/]/)
    .filter(Boolean);
  const folders = placeKey(parts.slice(0, -1).join("/")).split("/");
  return [...folders.filter((part) => part && !isCameraName(part)), ...parts.slice(-1)].reverse();
}

function sharedStart(a: readonly string[], b: readonly string[]): number {
  const differing = a.findIndex((part, index) => part !== b[index]);
  return differing === -1 ? a.length : differing;
}

/** Returns a function that finds what a row may name: a picture, a video, a label file, or a folder of them. */
function subjectFinder(entries: readonly Entry[], reading: Reading) {
  const pathsOf = ({ file, at }: Entry) => [file, at.file, dirname(file), dirname(dirname(file))];
  const byPath = groupBy(
    entries.flatMap((entry) => pathsOf(entry).map((path) => ({ path, entry }))),
    ({ path }) => path,
  );
  const subjects = [...byPath].map(([path, own]) => {
    const name = reading.nameOf(path);
    return { name, parts: partsOf(name), entries: own.map(({ entry }) => entry) };
  });
  const byName = groupBy(subjects, ({ parts }) => parts[0]);
  return ({ at, text }: Row) => {
    // A row may go on, with a mask's path or a class.
    const spellings = [text, text.split(/[,;\t]/)[0]!, text.split(" ")[0]!].map((own) =>
      partsOf(own.replaceAll('"', "")),
    );
    const parts = spellings.find(([name]) => byName.has(name)) ?? [];
    const home = reading.nameOf(at.file).split("/");
    let best = byName.get(parts[0]) ?? [];
    for (const merit of [
      (subject: (typeof best)[0]) => sharedStart(subject.parts, parts),
      (subject: (typeof best)[0]) => Number([undefined, at.split].includes(subject.entries[0]!.split)),
      (subject: (typeof best)[0]) =>
        sharedStart(placeKey(subject.name).split("/"), placeKey(home.join("/")).split("/")),
    ]) {
      const most = best.reduce((highest, subject) => Math.max(highest, merit(subject)), 0);
      best = best.filter((subject) => merit(subject) === most);
    }
    return best;
  };
}

/** The rows that name each entry. */
function placeRows(rows: readonly Listed[], entries: readonly Entry[], reading: Reading): Map<Entry, Listed[]> {
  const [{ problems }, findSubjects] = [reading, subjectFinder(entries, reading)];
  const rowsOf = new Map<Entry, Listed[]>();
  for (const [file, own] of groupBy(rows, ({ at }) => at.file)) {
    const found = own.map((row) => ({ row, subjects: findSubjects(row) }));
    const lost = found.filter(({ row, subjects }) => !subjects[0] && !HEADING.test(row.text.split(/[,;\t]/)[0]!));
    if (lost[0]) {
      const message = `${counted(lost.length, "name")} such as ${lost[0].row.text} fit nothing in the data set`;
      problems.warn("listed image not found", { file, line: lost[0].row.at.line }, message);
    }
    for (const { row, subjects } of found) {
      const named = new Set(subjects.flatMap((subject) => subject.entries));
      const other = subjects.find((subject) => subject.parts.join() !== subjects[0]!.parts.join() && named.size > 1);
      if (other && named.size > new Set(subjects[0]!.entries).size) {
        const message = `${row.text} fits both ${subjects[0]!.name} and ${other.name}`;
        problems.error("ambiguous image name", { file, line: row.at.line }, message);
      } else for (const entry of named) rowsOf.set(entry, [...(rowsOf.get(entry) ?? []), row]);
    }
  }
  return rowsOf;
}

/** The splits that each set of lists gives. */
function verdictsOf(rows: readonly Listed[]) {
  return [...groupBy(rows, ({ set }) => set).values()].map((own) => {
    const splits = new Set(own.map(({ at }) => at.split!).filter((split) => split !== TRAIN_AND_VAL));
    return { at: own[0]!.at, splits: splits.size > 0 ? [...splits].sort() : ["train"] };
  });
}

/**
 * Lists come before the names of folders. They give way to a file that describes the whole data set, if that
 * `isDescribed` with a val split of its own.
 */
export async function applySplitLists(drafts: Draft[], isDescribed: boolean, reading: Reading): Promise<Draft[]> {
  const rows = await readLists(reading);
  if (rows.length === 0) return drafts;
  const entries = drafts.flatMap((draft) => draft.entries);
  const trained = new Set(entries.filter(({ split }) => split === "train").map(({ file }) => file));
  if (isDescribed && entries.some(({ split, file }) => split === "val" && !trained.has(file))) {
    reading.notes.push(
      `The labels give the splits, so lists such as ${reading.nameOf(rows[0]!.at.file)} are not read.`,
    );
    return drafts;
  }

  const [rowsOf, seen] = [placeRows(rows, entries, reading), new Set<string>()];
  const place = (entry: Entry): Entry[] => {
    const [first, ...others] = verdictsOf(rowsOf.get(entry) ?? []);
    if (!first) return [entry];
    const rival = others.find(({ splits }) => splits.join() !== first.splits.join());
    if (rival) {
      const [name, list] = [entry.file, first.at.file].map((file) => reading.nameOf(file));
      const message = `it puts ${name} in ${rival.splits.join()}, but ${list} puts it in ${first.splits.join()}`;
      const at = { ...rival.at, split: undefined };
      reading.problems.error("split lists that disagree", at, message, "Move away all but one set of lists.");
    }
    if (entry.split && entry.split !== first.splits.join()) reading.problems.forgetSplits();
    // A data.yaml may name one folder as both train and val.
    const key = `${entry.at.file} ${entry.id} ${entry.file} ${entry.frame}`;
    if (seen.has(key)) return [];
    seen.add(key);
    return first.splits.map((split) => ({ ...entry, split }));
  };
  return drafts.map((draft) => ({ ...draft, entries: draft.entries.flatMap(place) }));
}
