/** Turns label files into values. What cannot be parsed is reported with its line, and gives `undefined`. */
import { normalizeEncoding } from "@exodus/bytes/encoding.js";
import { parseXml, XmlElement, XmlError } from "@rgrove/parse-xml";
import { TextDocument } from "vscode-languageserver-textdocument";
import { parseDocument } from "yaml";
import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import type { Size } from "../../vision/size.js";
import { visitJson, type Place } from "../problems.js";
import type { Reading } from "./reading.js";
import { findTable } from "./table.js";

/** With the space, since a spreadsheet's `#REF!` is a fault and `#1.jpg` a name. `sep=` is a hint to Excel. */
const COMMENT = /^#(\s|$)|^sep=.?$/;
const DECIMAL = /^[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$/;

/**
 * NaN for anything but a finite decimal number; `Number` alone takes a blank for 0.
 * A decimal comma is read as one, unless it could mark thousands.
 */
export function toNumber(written = ""): number {
  const text = written.trim();
  const value = DECIMAL.test(text) && !THOUSANDS.test(text) ? Number(text.replace(",", ".")) : NaN;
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

export const jsonId = z.union([z.number(), z.string()], "expected a number or a text");
export const jsonName = jsonId.transform((name) => `${name}`.trim());
/** An image's width or height. Tools that do not know it write 0 or null. */
export const jsonSide = jsonNumber.pipe(z.int("expected a whole number").min(0)).nullish();

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** An object whose keys match in any letter case, with or without underscores, or by one of their `aliases`. */
export function anyCase<Shape extends z.ZodRawShape>(shape: Shape, aliases: Record<string, keyof Shape & string> = {}) {
  const plain = (key: string) => key.toLowerCase().replace(/[\s_-]/g, "");
  const known = new Map([...Object.keys(shape).map((key) => [plain(key), key] as const), ...Object.entries(aliases)]);
  const renamed = (value: Record<string, unknown>) => {
    const others = Object.keys(value).flatMap((key) => {
      const name = Object.hasOwn(shape, key) ? undefined : known.get(plain(key));
      return name ? [[name, value[key]] as const] : [];
    });
    return others.length > 0 ? { ...Object.fromEntries(others), ...value } : value;
  };
  return z.preprocess((value) => (isRecord(value) ? renamed(value) : value), z.object(shape));
}

/** What a JSON value holds, for a message. */
export const contentsOf = (value: unknown) =>
  isRecord(value) ? `its keys are ${Object.keys(value).slice(0, 12).join(", ") || "none"}` : "it is not an object";

export function checked<T>(schema: z.ZodType<T>, value: unknown, at: Place, { problems }: Reading): T | undefined {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  for (const { path, message } of parsed.error.issues) {
    const field = path.length > 0 ? `${z.core.toDotPath(path)}: ` : "";
    const found = path.length === 1 && isRecord(value) && !(path[0]! in value) ? `; ${contentsOf(value)}` : "";
    problems.error("missing or malformed field", at, field + message.replace("Invalid input: ", "") + found);
  }
  return undefined;
}

export interface Row {
  readonly at: Place;
  readonly text: string;
}

/** The lines that are neither blank nor comments, trimmed. A spreadsheet saves a blank one as its delimiters. */
export function rowsOf(text: string, at: Place): Row[] {
  return text
    .split(/\r\n?|\n/)
    .map((content, index) => ({ at: { ...at, line: index + 1 }, text: content.trim() }))
    .filter((row) => /[^\s,;"]/.test(row.text) && !COMMENT.test(row.text));
}

export const readLines = async (at: Place, reading: Reading) => rowsOf((await reading.text(at)) ?? "", at);

/** Commas part a row's fields only where nothing else does, since they may be decimal ones. */
export function fieldsOf(row: string): string[] {
  const text = row.replaceAll('"', "").trim();
  const delimiter = text.includes(";") ? ";" : /[^\s,]\s+[^\s,]/.test(text) ? /,?\s+/ : ",";
  const fields = text.split(delimiter).map((field) => field.trim());
  return fields.slice(0, fields.findLastIndex(Boolean) + 1);
}

export function statedSize(width: string | undefined, height: string | undefined): Size | undefined {
  const size = { width: toNumber(width), height: toNumber(height) };
  return Object.values(size).every((side) => Number.isInteger(side) && side > 0) ? size : undefined;
}

/** A declaration that can be read as ASCII is not in UTF-16, whatever it says. */
function declaredEncoding(bytes: Buffer): string {
  const [, label = ""] = /^\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)/.exec(bytes.toString("latin1", 0, 200)) ?? [];
  const encoding = normalizeEncoding(label);
  return !encoding || encoding.startsWith("utf") ? "utf-8" : encoding;
}

async function readAs<T>(
  language: string,
  at: Place,
  reading: Reading,
  parse: (text: string) => T,
  lineOf: (error: unknown, text: string) => number | undefined,
): Promise<T | undefined> {
  const text = await reading.text(at, language === "XML" ? declaredEncoding : undefined);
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

/** An XML element that knows its place. Names are in lower case, however they were written. */
export class Tag {
  constructor(
    private readonly element: XmlElement,
    private readonly placeAt: (offset: number) => Place,
  ) {}

  get name(): string {
    return this.element.name.toLowerCase();
  }

  get at(): Place {
    return this.placeAt(this.element.start);
  }

  attribute(name: string): string | undefined {
    const { attributes } = this.element;
    return attributes[name] ?? Object.entries(attributes).find(([key]) => key.toLowerCase() === name)?.[1];
  }

  /** Its children of this name, or all of them. */
  all(name?: string): Tag[] {
    return this.element.children
      .filter(
        (child): child is XmlElement => child instanceof XmlElement && (!name || child.name.toLowerCase() === name),
      )
      .map((child) => new Tag(child, this.placeAt));
  }

  child(name: string): Tag | undefined {
    return this.all(name)[0];
  }

  /** Its own text, unless that is blank. */
  get content(): string | undefined {
    const parts = this.element.children.map((part) => (part.type === "text" && "text" in part ? part.text : ""));
    return parts.join("").trim() || undefined;
  }

  text(name: string): string | undefined {
    return this.child(name)?.content;
  }
}

export const rootNameIn = (head: string) => /<(\w+)/.exec(head.replace(/<!--[^]*?-->/g, ""))?.[1]!.toLowerCase();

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
