/** Tables as spreadsheets save them: with any delimiter, and perhaps a title above the header. */
import { parse, type Info } from "csv-parse/sync";
import { folded } from "../names.js";

export const CORNER_COLUMNS = [
  ["xmin", "ymin", "xmax", "ymax"],
  ["x1", "y1", "x2", "y2"],
];
export const SIDE_COLUMNS = [
  ["w", "h"],
  ["width", "height"],
];

const TOTALS = /^((grand |sub-?)?totals?|sum|average|mean)\s*:?$/i;
const OPTIONS = {
  record_delimiter: ["\r\n", "\n", "\r"],
  comment: "# ",
  comment_no_infix: true,
  info: true,
  trim: true,
  relax_column_count: true,
  skip_records_with_empty_values: true,
};

const TOO_LONG = "more cells than the header has";
export const MIXED_MARKS = "a point that could mark thousands, among decimal commas";

/** Returns a test for a row that has a number such as 1.250, where others are written as 12,5. */
export function thousandsFinder(rows: readonly (readonly string[])[]): (row: readonly string[]) => boolean {
  const hasCommas = rows.some((row) => row.some((cell) => /^-?\d+,\d+$/.test(cell)));
  return (row) => hasCommas && row.some((cell) => /^-?[1-9]\d{0,2}\.\d{3}$/.test(cell));
}

/** The header is the first row that `isHeader` accepts, under any delimiter. Throws if the text is not CSV. */
export function findTable(text: string, isHeader: (names: string[]) => boolean) {
  const namesOf = (record: string[]) => record.map((heading) => folded(heading).replace(/[\s_-]/g, ""));
  let fault: Error | undefined;
  for (const delimiter of [",", ";", "\t"]) {
    try {
      const records = parse(text, { ...OPTIONS, delimiter }) as unknown as { record: string[]; info: Info }[];
      const top = records.findIndex(({ record }) => isHeader(namesOf(record)));
      if (top === -1) continue;
      const names = namesOf(records[top]!.record);
      // Tables that were joined repeat their header, and a spreadsheet's may end in totals.
      const end = records.findLastIndex(({ record }) => !TOTALS.test(record.find(Boolean) ?? ""));
      const body = records.slice(top + 1, end + 1).filter(({ record }) => namesOf(record).join() !== names.join());
      const isDoubtful = thousandsFinder(body.map(({ record }) => record));
      const width = names.findLastIndex(Boolean) + 1;
      const rows = body.map(({ record, info }) => ({
        line: info.lines,
        text: record.join(delimiter),
        fault: record.slice(width).some(Boolean) ? TOO_LONG : isDoubtful(record) ? MIXED_MARKS : undefined,
        cell: (name: string) => record[names.indexOf(name)]?.trim() || undefined,
      }));
      return { names, line: records[top]!.info.lines, rows };
    } catch (error) {
      fault ??= error as Error;
    }
  }
  if (fault) throw fault;
  return undefined;
}
