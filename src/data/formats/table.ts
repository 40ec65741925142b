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
      const body = records
        .slice(top + 1)
        .filter(({ record }) => namesOf(record).join() !== names.join() && !record.some((cell) => TOTALS.test(cell)));
      const rows = body.map(({ record, info }) => ({
        line: info.lines,
        text: record.join(delimiter),
        isTooLong: record.slice(names.findLastIndex(Boolean) + 1).some(Boolean),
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
