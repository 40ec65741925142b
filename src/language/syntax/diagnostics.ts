/** Diagnostics as plain data, how they are gathered, and how they are shown. */
import { UserError } from "../../base/errors.js";
import { LIMITS } from "./limits.js";
import { problems, severityOf, type Code, type Details } from "./problems.js";
import type { Span } from "./tree.js";

export interface Diagnostic {
  readonly code: Code;
  readonly severity: "error" | "warning";
  readonly message: string;
  readonly file: string;
  /** From 1, as is the column. */
  readonly line: number;
  readonly column: number;
  readonly hint?: string;
  /** The source line, then the lines that underline it. */
  readonly excerpt: readonly string[];
  /** The layer, and the calls that led here. */
  readonly notes: readonly string[];
}

export interface Label {
  readonly span: Span;
  readonly text: string;
}

/** Where a diagnostic points. Labels are underlined in place of the span. */
export interface Location extends Span {
  readonly labels?: readonly Label[];
  /** Worded only if the diagnostic is kept. */
  readonly notes?: () => readonly string[];
}

const WIDEST_EXCERPT = 160;

/** Kept apart, as a diagnostic must survive JSON. */
const locations = new WeakMap<Diagnostic, Location>();

export function locationOf(diagnostic: Diagnostic): Location {
  return locations.get(diagnostic) as Location;
}

function positionOf({ source, start }: Span): { line: number; column: number } {
  const before = source.text.slice(0, start);
  return { line: before.split("\n").length, column: start - before.lastIndexOf("\n") };
}

export function formatPlace(span: Span): string {
  return `${span.source.name}:${positionOf(span).line}`;
}

/** A spec's text must not move the terminal's cursor. */
function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => " ".repeat(character.length));
}

function excerptAt(location: Location): string[] {
  const { source, start, labels = [] } = location;
  const from = Math.max(start - positionOf(location).column + 1, start - WIDEST_EXCERPT / 1.25);
  const [whole = ""] = source.text.slice(from, from + WIDEST_EXCERPT).split("\n");
  const line = printable(whole).trimEnd();
  if (line === "") return [];

  const indent = Math.min(line.length - line.trimStart().length, start - from);
  const underline = ({ span, text }: Label) => {
    const length = Math.max(1, Math.min(span.end, from + line.length) - span.start);
    return `${" ".repeat(span.start - from - indent)}${"^".repeat(length)} ${text}`.trimEnd();
  };
  const isOnLine = ({ span }: Label) =>
    span.source === source && span.start >= from + indent && span.start < from + line.length;
  const marks = labels.some(isOnLine) ? labels.filter(isOnLine) : [{ span: location, text: "" }];
  const elsewhere = labels.filter((label) => !isOnLine(label)).map(({ span, text }) => `${formatPlace(span)}: ${text}`);
  return [line.slice(indent), ...marks.map(underline), ...elsewhere];
}

export function renderDiagnostics(diagnostics: readonly Diagnostic[]): string {
  const render = ({ severity, code, message, file, line, column, excerpt, notes, hint }: Diagnostic) => [
    `${severity}[${code}]: ${message}`,
    `  ${file}:${line}:${column}`,
    ...excerpt.map((text) => `    ${text}`),
    ...notes.map((note) => `  ${note}`),
    ...(hint ? [`  hint: ${hint}`] : []),
  ];
  return diagnostics.map((diagnostic) => render(diagnostic).map(printable).join("\n")).join("\n\n");
}

export class SpecError extends UserError {
  constructor(readonly diagnostics: readonly Diagnostic[]) {
    super(renderDiagnostics(diagnostics));
  }
}

/** Gathers diagnostics. One mistake met many times, as in a loop or in both graphs, is kept once. */
export class Report {
  private readonly found: Diagnostic[] = [];

  get diagnostics(): Diagnostic[] {
    return this.found.toSorted((a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column);
  }

  get failed(): boolean {
    return this.found.some(({ severity }) => severity === "error");
  }

  add<C extends Code>(location: Location, code: C, ...details: Details<C>): void {
    const { source, start } = location;
    const isHere = (other: Span) => other.source === source && other.start === start;
    const repeats = this.found.some((seen) => seen.code === code && (code === "too-large" || isHere(locationOf(seen))));
    if (repeats || this.found.length >= LIMITS.diagnostics) return;
    const { message, hint } = problems[code](...details);
    const diagnostic: Diagnostic = {
      code,
      severity: severityOf(code),
      message,
      file: source.name,
      ...positionOf(location),
      ...(hint && { hint }),
      excerpt: excerptAt(location),
      notes: location.notes?.() ?? [],
    };
    locations.set(diagnostic, location);
    this.found.push(diagnostic);
  }

  /** Adds an error that ends the compilation, and gives it for throwing. */
  fatal<C extends Code>(location: Location, code: C, ...details: Details<C>): SpecError {
    this.add(location, code, ...details);
    return new SpecError(this.diagnostics);
  }

  throwIfFailed(): void {
    if (this.failed) throw new SpecError(this.diagnostics);
  }
}
