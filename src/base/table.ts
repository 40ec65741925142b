import Table from "cli-table3";

const NO_BORDERS = { top: "", "top-mid": "", "top-left": "", "top-right": "", left: "", right: "", middle: "  " };
const NO_FOOT = { bottom: "", "bottom-mid": "", "bottom-left": "", "bottom-right": "" };
const STYLE = { border: [], compact: true, "padding-left": 0, "padding-right": 0 };

/** A line for each row. The columns in `texts`, counted from 0, are set left, and the others right. */
export function formatTable(rows: readonly (readonly (string | number)[])[], texts = [0]): string[] {
  const colAligns = rows[0]?.map((_, column) => (texts.includes(column) ? "left" : "right"));
  const table = new Table({ chars: { ...NO_BORDERS, ...NO_FOOT }, style: STYLE, colAligns });
  // A name may come from a label file, and must not steer the terminal.
  for (const row of rows) table.push(row.map((cell) => `${cell}`.replace(/\p{Cc}/gu, " ")));
  return rows.length > 0
    ? table
        .toString()
        .split("\n")
        .map((line) => line.trimEnd())
    : [];
}

export const indented = (lines: readonly string[]) => lines.map((line) => `  ${line}`);
