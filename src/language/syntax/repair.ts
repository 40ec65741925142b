/** Parses half-written text for an editor, by supplying what the parser waits for and dropping what it cannot use. */
import type { IToken, TokenType } from "chevrotain";
import { createTokenInstance, EOF } from "../../../grammar/chevrotain.js";
import { NestedTooDeeply } from "../../../grammar/rules.js";
import { lexer, Name, vocabulary } from "../../../grammar/tokens.js";
import { TreeBuilder } from "./build-tree.js";
import type { Report } from "./diagnostics.js";
import { LIMITS } from "./limits.js";
import { parser, startsStatement } from "./parse.js";
import type { Source, SpecFile } from "./tree.js";

const MOST_REPAIRS = 64;

/** By the words in which the parser asks for it. */
const SUPPLIED = new Map<string, TokenType>([
  ...vocabulary.map((type) => [type.LABEL ?? "", type] as const),
  ["a value", Name],
  ["a type", Name],
]);

/** It has no text, and lies where the token before it ends. */
function emptyToken(type: TokenType, before: IToken | undefined): IToken {
  const [offset, line] = [(before?.endOffset ?? -1) + 1, before?.endLine ?? 0];
  return createTokenInstance(type, "", offset, offset - 1, line, line, 0, 0);
}

function repair(tokens: IToken[], culprit: IToken, expected: string): void {
  let at = culprit.tokenType === EOF ? tokens.length : tokens.indexOf(culprit);
  let wanted = SUPPLIED.get(expected);
  // An unfinished line has taken the next statement's name for its own last word.
  const lastName = tokens[at - 1];
  if (lastName?.tokenType === Name && startsStatement(tokens, at - 1) && expected !== "`name = value`") {
    [at, wanted] = [at - 1, Name];
  }
  const isBoundary = (index: number) =>
    index >= tokens.length || startsStatement(tokens, index) || tokens[index]?.image === "}";
  const endsItem = wanted === Name && [")", "]", ",", "->", "for"].includes(tokens[at]?.image ?? "");
  if (wanted && (isBoundary(at) || endsItem)) return void tokens.splice(at, 0, emptyToken(wanted, tokens[at - 1]));
  let end = at + 1;
  while (!isBoundary(end)) end++;
  tokens.splice(at, end - at);
}

/** A missing name or value is the name "". Gives nothing for text that is beyond repair. */
export function parseLeniently(source: Source, report: Report): SpecFile | undefined {
  if (source.text.length > LIMITS.characters) return undefined;
  const { tokens } = lexer.tokenize(source.text);
  try {
    for (let repairs = 0; repairs <= MOST_REPAIRS; repairs++) {
      parser.input = tokens;
      const tree = parser.file();
      const [error] = parser.errors;
      if (!error) return new TreeBuilder(source, report).file(tree);
      repair(tokens, error.token, error.message);
    }
  } catch (error) {
    if (!(error instanceof NestedTooDeeply)) throw error;
  }
  return undefined;
}
