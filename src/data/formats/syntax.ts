/** Turns label files into values. What cannot be parsed is reported with its line, and gives `undefined`. */
import { parseXml, XmlElement, XmlError } from "@rgrove/parse-xml";
import { TextDocument } from "vscode-languageserver-textdocument";
import { parseDocument } from "yaml";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import { visitJson, type Place } from "../problems.js";
import type { Reading } from "./reading.js";
import { findTable } from "./table.js";

/** With the space, since a spreadsheet's `#REF!` is a fault and `#1.jpg` a name. */
const COMMENT = /^#(\s|$)/;
const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

/** NaN for anything but a finite decimal number; `Number` alone takes a blank for 0. */
export function toNumber(text: string | undefined): number {
  const value = text !== undefined && DECIMAL.test(text.trim()) ? Number(text) : NaN;
  return Number.isFinite(value) ? value : NaN;
}

/** The numbers, or else a report of the first field that is none. */
export function numbersOf(fields: readonly (string | undefined)[], at: Place, { problems }: Reading) {
  const numbers = fields.map(toNumber);
  const wrong = numbers.findIndex(Number.isNaN);
  if (wrong === -1) return numbers;
  const field = fields[wrong]?.trim();
  const message = field ? `${JSON.stringify(field)} is not a number such as 12 or 0.5` : "a number is missing";
  return problems.error("malformed label", at, message);
}

export const jsonNumber = z.union([z.number(), z.string().transform(toNumber).pipe(z.number())], "expected a number");
export const jsonFlag = z.union([z.boolean(), z.literal([0, 1]).transform(Boolean), z.stringbool()], "expected 0 or 1");

export function checked<T>(schema: z.ZodType<T>, value: unknown, at: Place, { problems }: Reading): T | undefined {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  for (const { path, message } of parsed.error.issues) {
    const field = path.length > 0 ? `${z.core.toDotPath(path)}: ` : "";
    problems.error("missing or malformed field", at, field + message.replace("Invalid input: ", ""));
  }
  return undefined;
}

export function fromCornerAndSize([x, y, width, height]: readonly number[]): Box {
  return [x!, y!, x! + width!, y! + height!];
}

export const fromCorners = ([x1, y1, x2, y2]: readonly number[]): Box => [x1!, y1!, x2!, y2!];

/** The box around points that are given as x, y, x, y and so on. */
export function boxAround(points: readonly number[]): Box {
  const bound = (axis: number, pick: typeof Math.min) =>
    points.filter((_, index) => index % 2 === axis).reduce((a, b) => pick(a, b));
  return [bound(0, Math.min), bound(1, Math.min), bound(0, Math.max), bound(1, Math.max)];
}

/** The lines that are neither blank nor comments, trimmed. */
export async function readLines(at: Place, reading: Reading): Promise<{ at: Place; text: string }[]> {
  return ((await reading.text(at)) ?? "")
    .split(/\r\n?|\n/)
    .map((content, index) => ({ at: { ...at, line: index + 1 }, text: content.trim() }))
    .filter((row) => row.text !== "" && !COMMENT.test(row.text));
}

/** Only one delimiter may count, or a decimal comma between semicolons would shift the columns. */
export function fieldsOf(row: string): string[] {
  return row.replace(/"|[\s,;"]+$/g, "").split([";", "\t"].find((mark) => row.includes(mark)) ?? ",");
}

export function sizeOf(width: string | undefined, height: string | undefined): Size | undefined {
  const size = { width: toNumber(width), height: toNumber(height) };
  return Object.values(size).every((side) => Number.isInteger(side) && side > 0) ? size : undefined;
}

async function readAs<T>(
  language: string,
  at: Place,
  reading: Reading,
  parse: (text: string) => T,
  lineOf: (error: unknown, text: string) => number | undefined,
): Promise<T | undefined> {
  const text = await reading.text(at);
  if (text === undefined) return undefined;
  try {
    return parse(text);
  } catch (error) {
    const message = `it is not valid ${language}: ${messageOf(error).split("\n")[0]}`;
    return reading.problems.error("unreadable label file", { ...at, line: lineOf(error, text) }, message);
  }
}

function lineOfJsonFault(_error: unknown, text: string): number | undefined {
  let first: number | undefined;
  visitJson(text, { onError: (_code, _offset, _length, line) => (first ??= line + 1) });
  return first;
}

export const readJson = (at: Place, reading: Reading) =>
  readAs<unknown>("JSON", at, reading, JSON.parse, lineOfJsonFault);

/** Every scalar is text, so that a class may be called `no` or `007`. */
export function readYaml(at: Place, reading: Reading) {
  const parse = (text: string) => {
    const document = parseDocument(text.replace(/\r(?!\n)/g, "\n"), { schema: "failsafe", logLevel: "silent" });
    if (document.errors[0]) throw document.errors[0];
    const lineOf = (key: string) => {
      const { range } = (document.get(key, true) ?? {}) as { range?: number[] };
      return range && text.slice(0, range[0]).split("\n").length;
    };
    return { value: document.toJS() as unknown, lineOf };
  };
  return readAs("YAML", at, reading, parse, (error) => (error as { linePos?: { line: number }[] }).linePos?.[0]?.line);
}

export function readTable(at: Place, isHeader: (names: string[]) => boolean, reading: Reading) {
  const parse = (text: string) => findTable(text, isHeader) ?? null;
  return readAs("CSV", at, reading, parse, (error) => (error as { lines?: number }).lines);
}

/** An XML element that knows its place. */
export class Tag {
  constructor(
    private readonly element: XmlElement,
    private readonly placeAt: (offset: number) => Place,
  ) {}

  get name(): string {
    return this.element.name;
  }

  get at(): Place {
    return this.placeAt(this.element.start);
  }

  attribute(name: string): string | undefined {
    return this.element.attributes[name];
  }

  /** Its children of this name, or all of them. */
  all(name?: string): Tag[] {
    return this.element.children
      .filter((child): child is XmlElement => child instanceof XmlElement && (!name || child.name === name))
      .map((child) => new Tag(child, this.placeAt));
  }

  child(name: string): Tag | undefined {
    return this.all(name)[0];
  }

  /** A child's own text, unless it is blank. */
  text(name: string): string | undefined {
    const parts = this.child(name)?.element.children.map((part) =>
      part.type === "text" && "text" in part ? part.text : "",
    );
    return parts?.join("").trim() || undefined;
  }
}

/** The root element. The parser reads no DTD, so entities neither expand nor reach other files. */
export function readXml(at: Place, reading: Reading): Promise<Tag | undefined> {
  const parse = (whole: string) => {
    const text = whole.trimStart();
    const skipped = whole.length - text.length;
    const document = TextDocument.create(at.file, "xml", 0, whole);
    const placeAt = (offset: number) => ({ ...at, line: document.positionAt(skipped + offset).line + 1 });
    return new Tag(parseXml(text, { includeOffsets: true }).root!, placeAt);
  };
  return readAs("XML", at, reading, parse, (error) => (error instanceof XmlError ? error.line : undefined));
}
