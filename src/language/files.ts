/** Compiles a `.suav` file. This is the only part of the language that reads files. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { messageOf, UsageError } from "../base/errors.js";
import { packagePath } from "../system/paths.js";
import { decodeText } from "../system/text.js";
import { formatSize, type Size } from "../vision/size.js";
import { elaborate, type CheckedDetector } from "./elaborate/elaborate.js";
import { Report, SpecError } from "./syntax/diagnostics.js";
import { LIMITS } from "./syntax/limits.js";
import type { Source, Span, Word } from "./syntax/tree.js";

export { renderDiagnostics, SpecError, type Diagnostic } from "./syntax/diagnostics.js";
export type { CheckedDetector };

export interface CompileOptions {
  /** Each is `path=value`, the same as an `override`. A file name in one is relative to the working directory. */
  readonly set?: readonly string[];
  /** In place of the size that `input` gives. */
  readonly size?: Size;
  /** Asked for each import, by its absolute path, ahead of the disk. An editor answers with unsaved text. */
  readonly textOf?: (path: string) => string | undefined;
}

export const EXTENSION = ".suav";
const LONGEST_CHARACTER_IN_BYTES = 4;
export const SHIPPED_FOLDERS = new Map([
  ["std", packagePath("specs/std")],
  ["suavc", packagePath("specs")],
]);

export function sourceOf(text: string, name: string, path = resolve(name), shipped = false): Source {
  return { name, path, directory: dirname(path), text: text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), shipped };
}

/** Reports at `span` why a file cannot be read. `neighbours` are what the user may have meant by `name`. */
function readText(path: string, name: string, span: Span, report: Report, neighbours: () => string[]) {
  try {
    const status = statSync(path, { throwIfNoEntry: false });
    if (!status) report.add(span, "unreadable-file", name, "there is no such file", neighbours());
    else if (!status.isFile()) report.add(span, "unreadable-file", name, "it is not a file", []);
    else if (status.size <= LIMITS.characters * LONGEST_CHARACTER_IN_BYTES) return decodeText(readFileSync(path));
    else report.add(span, "too-large", `${name} has too many characters`, LIMITS.characters);
  } catch (error) {
    report.add(span, "unreadable-file", name, messageOf(error), []);
  }
  return undefined;
}

/** The specs in a folder, as imports that start with `prefix`. */
export function specifiersIn(folder: string, prefix: string): string[] {
  try {
    const files = readdirSync(folder).filter((file) => file.endsWith(EXTENSION));
    return files.map((file) => prefix + file.slice(0, -EXTENSION.length));
  } catch {
    return [];
  }
}

/** Those in the folder of `path`, spelt with the folder that `name` has. */
const specsBeside = (path: string, name: string) => specifiersIn(dirname(path), name.replace(/[^/\\]*$/, ""));

export function readImport(
  { text: specifier, span }: Word,
  report: Report,
  textOf?: CompileOptions["textOf"],
): Source | undefined {
  const file = specifier.endsWith(EXTENSION) ? specifier : specifier + EXTENSION;
  const [first = "", ...rest] = file.split("/");
  const folder = SHIPPED_FOLDERS.get(first);
  const path = folder ? join(folder, ...rest) : resolve(span.source.directory, file);
  const name = folder || isAbsolute(file) ? file : join(dirname(span.source.name), file);
  const text = textOf?.(path) ?? readText(path, specifier, span, report, () => specsBeside(path, specifier));
  return text === undefined ? undefined : sourceOf(text, name, path, folder !== undefined || span.source.shipped);
}

/** `fileName` is shown in messages, and says what relative imports and paths start from. */
export function compileText(text: string, fileName: string, options: CompileOptions = {}): CheckedDetector {
  const { set = [], size, textOf } = options;
  const malformed = set.find((item) => !item.includes("="));
  if (malformed !== undefined) {
    throw new UsageError(`--set takes path=value, but got "${malformed}"`, "for example: --set train.batch=8");
  }
  const entry = sourceOf(text, fileName);
  const fromFlag = (flag: string, line: string) => ({ ...sourceOf(line, flag, entry.path), directory: process.cwd() });
  return elaborate({
    entry,
    readImport: (specifier, report) => readImport(specifier, report, textOf),
    overrides: set.map((item) => fromFlag("--set", item)),
    size: size && fromFlag("--size", `image.size = ${formatSize(size)}`),
  });
}

/** Compiles the file's last detector. Throws `SpecError` with every error found. */
export function compile(path: string, options?: CompileOptions): CheckedDetector {
  const report = new Report();
  const span = { source: sourceOf("", path), start: 0, end: 0 };
  const text = readText(path, path, span, report, () => specsBeside(path, path).map((other) => other + EXTENSION));
  if (text === undefined) throw new SpecError(report.diagnostics);
  return compileText(text, path, options);
}
