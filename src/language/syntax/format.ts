/**
 * The one style of `.suav`. It settles spaces, indentation, blank lines, last commas and which side of an operator
 * a line breaks on. Where a long expression breaks is left to its author. No token but a last comma comes or goes.
 */
import type { CstNode, IToken } from "chevrotain";
import { lexer } from "../../../grammar/tokens.js";
import { inOrder, isToken } from "./build-tree.js";
import { Report, SpecError } from "./diagnostics.js";
import { parseFrom } from "./parse.js";
import type { Source } from "./tree.js";

const INDENT = "  ";
const STATEMENTS = ["importLine", "declaration", "member", "statement", "result"];
const BODIES = ["members", "blockDeclaration"];
const OPERATIONS = ["pipe", "either", "both", "comparison", "sum", "product"];
/** Their opening bracket touches what it follows. */
const SUFFIXES = ["call", "index", "field"];
const CLAUSES = ["then", "else", "for"];

/** A token other than a comma, with what lies between it and the one before. */
interface Piece {
  readonly token: IToken;
  readonly rule: CstNode;
  /** The rule of the statement that it begins, if it begins one. */
  readonly begins?: string;
  afterComma: boolean;
  /** The comment at the end of the line before. */
  remark?: string;
  /** Comments on lines of their own, and "" for a blank line. */
  readonly above: string[];
  onNewLine: boolean;
}

interface Bracket {
  readonly isBody: boolean;
  /** Of its closing bracket. What it holds lies one deeper. */
  readonly depth: number;
  /** Whether it closes on a line of its own. */
  readonly isSpread: boolean;
}

const opens = ({ token }: Piece) => ["(", "[", "{"].includes(token.image);
const closes = ({ token }: Piece) => [")", "]", "}"].includes(token.image);
const isOperator = ({ rule }: Piece) => OPERATIONS.includes(rule.name);
const hasComments = ({ remark, above }: Piece) => remark !== undefined || above.some(Boolean);

/** Ends with a piece for the end of the text, which holds the last comments. */
function piecesOf(tree: CstNode, text: string): Piece[] {
  const owners = new Map<number, Pick<Piece, "rule" | "begins">>();
  let begins: string | undefined;
  const visit = (rule: CstNode) => {
    if (STATEMENTS.includes(rule.name)) begins = rule.name;
    for (const child of inOrder(rule)) {
      if (isToken(child)) {
        owners.set(child.startOffset, { rule, begins });
        begins = undefined;
      } else visit(child);
    }
  };
  visit(tree);

  const { tokens, groups } = lexer.tokenize(text);
  const end = { image: "", startOffset: Infinity, startLine: Infinity } as IToken;
  const all = [...tokens, ...(groups.comments ?? []), end].sort((a, b) => a.startOffset - b.startOffset);
  const emptyGap = (): Omit<Piece, "token" | "rule"> => ({ afterComma: false, above: [], onNewLine: false });
  const pieces: Piece[] = [];
  let [gap, line] = [emptyGap(), 0];
  for (const token of all) {
    const { image, startLine = 0 } = token;
    const linesOn = startLine - line;
    line = startLine;
    gap.onNewLine ||= linesOn > 0;
    if (linesOn > 1 && gap.above.at(-1) !== "") gap.above.push("");
    if (image === ",") gap.afterComma = true;
    else if (image.startsWith("#")) {
      if (gap.onNewLine) gap.above.push(image.trimEnd());
      else gap.remark = image.trimEnd();
    } else {
      pieces.push({ token, rule: tree, ...owners.get(token.startOffset), ...gap });
      gap = emptyGap();
    }
  }
  return pieces;
}

function isSpaced(before: Piece, piece: Piece): boolean {
  const [left, right] = [before.token.image, piece.token.image];
  if (left === "{") return right !== "}";
  if (["(", "[", "."].includes(left) || before.rule.name === "negation") return false;
  if ([")", "]", ":", "."].includes(right)) return false;
  if (right === "(" && piece.rule.name === "parameters") return left === "on";
  return !SUFFIXES.includes(piece.rule.name);
}

function mayBreak(before: Piece, piece: Piece): boolean {
  if (opens(before)) return !closes(piece);
  const followsEquals = before.token.image === "=" && before.rule.name !== "parameter";
  return followsEquals || piece.afterComma || isOperator(piece) || CLAUSES.includes(piece.token.image);
}

/** Only a body of one plain statement, written on one line, stays there. */
function isSpreadBody({ token, rule }: Piece, pieces: readonly Piece[], at: number): boolean {
  const last = rule.children["}"]?.[0] as IToken;
  let statements = 0;
  for (let next = at + 1; pieces[next]?.token.startOffset !== last.startOffset; next++) {
    const piece = pieces[next] as Piece;
    if (piece.token.startLine !== token.startLine || (piece.begins && ++statements > 1)) return true;
  }
  return last.startLine !== token.startLine;
}

/** Drops blank lines next to brackets and the file's ends, and parts declarations by one. */
function settleBlankLines({ above, begins, token }: Piece, isFirst: boolean, isLast: boolean, previous: string): void {
  const continuesDefs = token.image === "def" && previous === "def" && above.length === 0;
  if (begins === "declaration" && !continuesDefs && !above.includes("")) above.unshift("");
  if (isFirst && above[0] === "") above.shift();
  if (isLast && above.at(-1) === "") above.pop();
}

function layOut(pieces: readonly Piece[]): string {
  const brackets: Bracket[] = [];
  const output: string[] = [];
  let [lineDepth, statementDepth, topWord] = [0, 0, ""];
  for (const [at, piece] of pieces.entries()) {
    const [before, after] = [pieces[at - 1], pieces[at + 1]];
    const { token, rule, begins, above, remark } = piece;
    const around = brackets.at(-1);
    const closed = closes(piece) ? brackets.pop() : undefined;

    if (after && isOperator(piece) && after.onNewLine && !hasComments(after)) {
      [piece.onNewLine, after.onNewLine] = [true, false];
    }
    let breaks = !before || !after || (piece.onNewLine && mayBreak(before, piece));
    if (begins || closed) breaks = around?.isSpread ?? true;
    breaks ||= hasComments(piece);

    const takesLastComma = ["call", "parameters", "list", "record"].includes(rule.name) && !rule.children.for;
    if (closed ? breaks && takesLastComma && before && !opens(before) : piece.afterComma) output.push(",");
    if (remark !== undefined) output.push(` ${remark}`);

    const inside = around ? around.depth + 1 : 0;
    if (begins) statementDepth = breaks ? inside : lineDepth;
    if (breaks) {
      const isInExpression = around && !around.isBody;
      let depth = isInExpression ? inside + Number(isOperator(piece) && around.isSpread) : statementDepth + 1;
      if (begins || closed || !after) depth = inside;
      lineDepth = closed?.depth ?? depth;
      settleBlankLines(piece, !before || opens(before), !after || closed !== undefined, topWord);
      if (before) output.push("\n");
      for (const line of above)
        if (line || begins || closed || !after || isInExpression)
          output.push(line && INDENT.repeat(depth) + line, "\n");
      output.push(INDENT.repeat(lineDepth));
    } else if (before && isSpaced(before, piece)) output.push(" ");
    output.push(token.image);

    if (begins && !around) topWord = token.image;
    if (after && opens(piece)) {
      const isBody = BODIES.includes(rule.name);
      const isSpread = isBody
        ? isSpreadBody(piece, pieces, at)
        : hasComments(after) || (after.onNewLine && !closes(after));
      const isEmpty = closes(after) && !hasComments(after);
      brackets.push({ isBody, depth: isBody ? statementDepth : lineDepth, isSpread: isSpread && !isEmpty });
    }
  }
  return output.join("");
}

/** Throws `SpecError` if the text does not parse. */
export function format(source: Source): string {
  const report = new Report();
  const tree = parseFrom("file", source, report);
  if (!tree) throw new SpecError(report.diagnostics);
  return layOut(piecesOf(tree, source.text));
}
