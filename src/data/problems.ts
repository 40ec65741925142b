/** Gathers a data set's faults, so that one message shows them all. */
import { readFileSync } from "node:fs";
import { visit, type JSONPath, type JSONVisitor } from "jsonc-parser";
import { UserError } from "../base/errors.js";
import { counted, groupBy } from "../base/lists.js";
import { decodeText } from "../system/text.js";
import type { Dataset, Problem } from "./dataset.js";
import { nameFrom, naturalOrder } from "./names.js";

const EXAMPLES_SHOWN = 3;
/** A file that is not what it seems can hold a line of any length. */
const LONGEST_MESSAGE = 400;

export interface Place {
  readonly file: string;
  readonly line?: number;
  /** In a JSON file, such as `annotations[3]`. Its line is found only if something is wrong with it. */
  readonly entry?: string;
  /** The only split that a fault here spoils. */
  readonly split?: string;
}

type Found = Omit<Problem, "file" | "line"> & { readonly at: Place };

/** For finding lines. It goes as far as it can, since nesting can be too deep to follow. */
export function visitJson(text: string, visitor: JSONVisitor): void {
  try {
    visit(text, visitor, { disallowComments: true });
  } catch {
    // The message then names no line.
  }
}

/** The same for `annotations[3]` and `Annotation[3]`, since either may be written. */
const listKey = (entry: string) => entry.toLowerCase().replace("s[", "[");

/** The line of each item of each list at the top of a JSON file. */
function linesOfEntries(file: string): Map<string, number> {
  const lines = new Map<string, number>();
  const mark = (_offset: number, _length: number, line: number, _column: number, pathOf: () => JSONPath) => {
    const path = pathOf();
    const isItem = path.length === 2 || typeof path[0] === "number";
    if (isItem) lines.set(listKey(`${path.at(-2) ?? ""}[${path.at(-1)}]`), line + 1);
    return !isItem;
  };
  visitJson(decodeText(readFileSync(file)), {
    onObjectBegin: mark,
    onArrayBegin: mark,
    // Without these, the visitor never resumes after an item that `mark` skips.
    onObjectEnd: () => {},
    onArrayEnd: () => {},
    onLiteralValue: (_value, ...place) => void mark(...place),
  });
  return lines;
}

export class Findings {
  private readonly found: Found[] = [];
  private placesHaveSplits = true;

  constructor(private readonly root: string) {}

  error(kind: string, at: Place, message: string, hint?: string): undefined {
    this.found.push({ severity: "error", kind, at, message, ...(hint && { hint }) });
  }

  warn(kind: string, at: Place, message: string): undefined {
    this.found.push({ severity: "warning", kind, at, message });
  }

  hasErrors(): boolean {
    return this.found.some(({ severity }) => severity === "error");
  }

  /** For when images have moved between splits since their places were noted. Every fault then bears on all. */
  forgetSplits(): void {
    this.placesHaveSplits = false;
  }

  /** A split whose labels cannot be read has no images, and yet exists. */
  splitsWithErrors(): Set<string> {
    return new Set(this.found.flatMap(({ severity, at }) => (severity === "error" && at.split) || []));
  }

  /** Those that bear on `splits`, or all. Files are read concurrently, so they are sorted. */
  list(splits?: readonly string[]): Problem[] {
    const bears = ({ at: { split } }: Found) => split === undefined || !splits || splits.includes(split);
    const found = this.placesHaveSplits ? this.found.filter(bears) : this.found;
    const inJson = new Set(found.filter(({ at }) => at.entry).map(({ at }) => at.file));
    const lines = new Map([...inJson].map((file) => [file, linesOfEntries(file)]));
    const problems = found.map(({ at: { file, line, entry }, message, ...rest }) => ({
      ...rest,
      file: nameFrom(this.root, file),
      line: line ?? lines.get(file)?.get(listKey(entry ?? "")) ?? null,
      message: (entry ? `${entry}: ${message}` : message).slice(0, LONGEST_MESSAGE).replace(/\s+/g, " "),
    }));
    return problems.sort((a, b) => naturalOrder(a.file, b.file) || (a.line ?? 0) - (b.line ?? 0));
  }
}

export const isError = ({ severity }: Problem) => severity === "error";

const describe = ({ file, line, message }: Problem) => `${file}${line === null ? "" : `:${line}`}: ${message}`;

/** Each kind with its count and its first `shown` cases. */
export function describeProblems(problems: readonly Problem[], shown: number): string[] {
  return [...groupBy(problems, ({ kind }) => kind)].flatMap(([kind, cases]) => [
    `  ${kind} (${cases.length}):`,
    ...cases.slice(0, shown).map((problem) => `    ${describe(problem)}`),
    ...(cases.length > shown ? [`    and ${cases.length - shown} more`] : []),
  ]);
}

/** A line for each kind of warning. */
export function summariseWarnings(problems: readonly Problem[]): string[] {
  const warnings = problems.filter((problem) => !isError(problem));
  return [...groupBy(warnings, ({ kind }) => kind)].map(
    ([kind, cases]) => `warning: ${kind} (${cases.length}): ${describe(cases[0]!)}`,
  );
}

export function refuseErrors({ path, problems }: Pick<Dataset, "path" | "problems">): void {
  const errors = problems.filter(isError);
  if (errors.length === 0) return;
  throw new UserError(
    [`${path} has ${counted(errors.length, "problem")}`, ...describeProblems(errors, EXAMPLES_SHOWN)].join("\n"),
    errors.find(({ hint }) => hint)?.hint ?? "`suavc data` with --json lists every problem.",
  );
}
