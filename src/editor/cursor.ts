/** Where the cursor stands, from the tokens alone, as the text around it seldom parses. */
import type { IToken } from "chevrotain";
import { lexer, Name } from "../../grammar/tokens.js";
import { startsStatement } from "../language/syntax/parse.js";

export interface Cursor {
  /** Where the word being typed starts. */
  readonly start: number;
  /** The tokens of its statement, ahead of that word. Empty if the word begins a statement. */
  readonly statement: readonly IToken[];
  /** The names of the sections around it, the outermost first. Absent outside a body. */
  readonly sections?: readonly string[];
  /** The innermost bracket of the statement that is still open. */
  readonly bracket?: IToken;
  /** The variables of the statement's `for`s, which stand after their uses. */
  readonly loopVariables: readonly string[];
}

const endsValue = (token: IToken) =>
  /^[\w"]|^[)\]}]$/.test(token.image) &&
  !/^(if|then|else|for|in|or|and|not|return|require|override|extends|import|on)$/.test(token.image);

export function cursorAt(text: string, offset: number): Cursor {
  const { tokens } = lexer.tokenize(text);
  const typed = tokens.find(({ startOffset, image }) => startOffset < offset && offset <= startOffset + image.length);
  const start = typed && /^\w/.test(typed.image) ? typed.startOffset : offset;
  const count = tokens.filter(({ startOffset }) => startOffset < start).length;

  const bodies: string[] = [];
  let [first, brackets] = [0, [] as IToken[]];
  for (const [at, token] of tokens.slice(0, count).entries()) {
    const [{ image }, before] = [token, tokens[at - 1]];
    if (startsStatement(tokens, at)) [first, brackets] = [at, []];
    if (["def", "block", "detector"].includes(image)) bodies.length = 0;
    if (image === "{" && (before?.tokenType === Name || before?.image === ")")) {
      bodies.push(before.image);
      [first, brackets] = [at + 1, []];
    } else if (image === "}" && !brackets.some((open) => open.image === "{")) {
      bodies.pop();
      [first, brackets] = [at + 1, []];
    } else if ("([{".includes(image)) brackets.push(token);
    else if (")]}".includes(image)) brackets.pop();
  }

  const last = tokens[count - 1];
  const isNewStatement =
    last && brackets.length === 0 && endsValue(last) && text.slice(last.startOffset, start).includes("\n");
  if (isNewStatement) first = count;
  const end = tokens.findIndex((_, at) => at >= count && startsStatement(tokens, at));
  const whole = tokens.slice(first, end < 0 ? undefined : end);
  return {
    start,
    statement: tokens.slice(first, count),
    sections: bodies.length > 0 ? bodies.slice(1) : undefined,
    bracket: brackets.at(-1),
    loopVariables: whole
      .filter((token, at) => token.tokenType === Name && whole[at - 1]?.image === "for")
      .map(({ image }) => image),
  };
}
