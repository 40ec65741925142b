/** Text to syntax tree. After an error, parsing starts again at the next statement to find more. */
import type { CstNode, IRecognitionException, IToken } from "chevrotain";
import { EOF } from "../../../grammar/chevrotain.js";
import { NestedTooDeeply, SpecParser } from "../../../grammar/rules.js";
import { keyword, lexer, Name } from "../../../grammar/tokens.js";
import { TreeBuilder } from "./build-tree.js";
import type { Report } from "./diagnostics.js";
import { LIMITS } from "./limits.js";
import type { Override, Source, Span, SpecFile } from "./tree.js";

export const parser = new SpecParser(LIMITS.nesting);

const OPENING_WORDS = ["from", "def", "block", "detector", "override", "require", "return"];

function characterHint(rest: string): string | undefined {
  if (/^(?:"[^"]*)?[\0\uFFFD]/.test(rest)) return "save the file as UTF-8";
  if (rest.startsWith('"')) return "text needs its closing quote on the same line";
  if (/^['‘’“”]/.test(rest)) return 'text goes in plain double quotes: "like this"';
  if (rest.startsWith(";")) return "statements need nothing between them";
  return rest.startsWith("×") ? "write a size with the letter x: 320x256" : undefined;
}

function tokenize(source: Source, report: Report): IToken[] | undefined {
  const { text } = source;
  if (text.length > LIMITS.characters) {
    report.add({ source, start: 0, end: 0 }, "too-large", "this file has too many characters", LIMITS.characters);
    return undefined;
  }
  const { tokens, errors } = lexer.tokenize(text);
  const isBinary = text.includes("\0");
  const firstOfEachLine = errors.filter(({ line }, index) => line !== errors[index - 1]?.line);
  for (const { offset } of firstOfEachLine.slice(0, isBinary ? 1 : LIMITS.diagnostics)) {
    const [rest = ""] = text.slice(offset).split("\n", 1);
    const [character = ""] = rest;
    const number = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    const shown = /[\p{C}\uFFFD]/u.test(character) ? `the character U+${number}` : `\`${character}\``;
    report.add({ source, start: offset, end: offset + 1 }, "unexpected-character", shown, characterHint(rest));
  }
  return errors.length === 0 ? tokens : undefined;
}

function spanOf(source: Source, { startOffset, image }: IToken): Span {
  return { source, start: startOffset, end: startOffset + image.length };
}

export function startsStatement(tokens: readonly IToken[], index: number): boolean {
  const [before, token, after] = [tokens[index - 1], tokens[index], tokens[index + 1]];
  if (!token || before?.endLine === token.startLine) return false;
  return OPENING_WORDS.includes(token.image) || (token.tokenType === Name && ["=", "{"].includes(after?.image ?? ""));
}

function syntaxHint(found: IToken, before?: IToken, after?: IToken): string | undefined {
  const bound = found.image === "=" ? before : after?.image === "=" && found;
  if (bound && Object.hasOwn(keyword, bound.image)) return `\`${bound.image}\` is a reserved word`;
  if (found.image === "from") return "imports come first in a file";
  if (found.image === "/" && before?.image === "/") return "a comment starts with #";
  if (found.image === "*" && before?.image === "*") return "write a power as pow(x, 2)";
  if (found.image === "." && after?.tokenType.name === "Numeral") return "write a digit before the point: 0.5";
  if (before?.tokenType.name === "Numeral" && found.tokenType === Name) return "the units are `steps` and `epochs`";
  if (found.image === "=") return "arguments are written `name: value`, and comparisons `a == b`";
  return after?.image === "." ? "to change a value in a section, write `override section.name = value`" : undefined;
}

/** Reports the error, and gives the index of the first token that may be sound. */
function reportSyntax(error: IRecognitionException, tokens: readonly IToken[], source: Source, report: Report): number {
  let at = error.token.tokenType === EOF ? tokens.length : tokens.indexOf(error.token);
  // In `a = 1 +` then `b = 2`, the parser takes `b` for the operand and stops at its `=`.
  const swallowed =
    error.token.image === "=" && at > 1 && tokens[at - 1]?.tokenType === Name && startsStatement(tokens, at - 1);
  if (swallowed) at--;
  const [before, found] = [tokens[at - 1], tokens[at]];
  const expected = swallowed ? "more of this statement" : error.message;
  if (found && !(before && startsStatement(tokens, at) && found.tokenType === Name)) {
    const hint = syntaxHint(found, before?.endLine === found.startLine ? before : undefined, tokens[at + 1]);
    report.add(spanOf(source, found), "syntax", expected, `\`${found.image}\``, hint);
  } else {
    const span = before ? spanOf(source, before) : { source, start: 0, end: 0 };
    report.add(span, "syntax", expected, found ? "the next statement" : "the end of the text");
  }
  return at;
}

/** The concrete tree, which has every token. */
export function parseFrom(start: "file" | "assignment", source: Source, report: Report): CstNode | undefined {
  const tokens = tokenize(source, report);
  if (!tokens) return undefined;
  try {
    parser.input = tokens;
    const tree = parser[start]();
    if (parser.errors.length === 0) return tree;
    for (let resumed = 0, count = 0; parser.errors[0] && count < LIMITS.diagnostics; count++) {
      resumed = Math.max(resumed + 1, reportSyntax(parser.errors[0], tokens, source, report));
      while (resumed < tokens.length && !startsStatement(tokens, resumed)) resumed++;
      parser.input = tokens.slice(resumed);
      parser.remainder();
    }
  } catch (error) {
    if (!(error instanceof NestedTooDeeply)) throw error;
    const span = error.token.tokenType === EOF ? { source, start: 0, end: 0 } : spanOf(source, error.token);
    report.add(span, "too-large", "this is nested too deeply", LIMITS.nesting);
  }
  return undefined;
}

/** Gives nothing when the text cannot be parsed; the report then says why. */
export function parseFile(source: Source, report: Report): SpecFile | undefined {
  const tree = parseFrom("file", source, report);
  return tree && new TreeBuilder(source, report).file(tree);
}

/** Parses `path = value`. */
export function parseOverride(source: Source, report: Report): Override | undefined {
  const tree = parseFrom("assignment", source, report);
  return tree && new TreeBuilder(source, report).override(tree);
}
