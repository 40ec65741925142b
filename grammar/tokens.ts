/** The words and signs of `.suav`. A label is what a syntax error calls the token. */
import type { TokenType } from "chevrotain";
import { createToken, Lexer } from "./chevrotain.js";

export const Name = createToken({ name: "Name", pattern: /[A-Za-z_]\w*/, label: "a name" });
export const Size = createToken({ name: "Size", pattern: /\d+x\d+/, label: "a size" });
export const Numeral = createToken({
  name: "Numeral",
  pattern: /\d+(?:_\d+)*(?:\.\d+)?(?:[eE][+-]?\d+)?/,
  label: "a number",
});
/** A backslash is plain, so that Windows paths need no care; `""` is a quote. U+FFFD marks bytes that were not UTF-8. */
export const Text = createToken({
  name: "Text",
  pattern: /"[^"\n\uFFFD]*(?:""[^"\n\uFFFD]*)*"/,
  label: "text in double quotes",
  line_breaks: false,
});

function fixedTokens<Spelling extends string>(spellings: readonly Spelling[], longerAlternative?: TokenType) {
  const entries = spellings.map((spelling) => {
    const longer = longerAlternative && { longer_alt: longerAlternative };
    return [spelling, createToken({ name: spelling, pattern: spelling, label: `\`${spelling}\``, ...longer })];
  });
  return Object.fromEntries(entries) as Record<Spelling, TokenType>;
}

// prettier-ignore
export const keyword = fixedTokens(
  ["from", "import", "def", "block", "on", "return", "detector", "extends", "override", "require",
    "if", "then", "else", "for", "in", "or", "and", "not", "true", "false"],
  Name,
);

// prettier-ignore
export const sign = fixedTokens(
  ["->", "==", "!=", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "(", ")", "[", "]", "{", "}", ",", ":", "."],
);

export const vocabulary = [
  createToken({ name: "Space", pattern: /\s+/, group: Lexer.SKIPPED, line_breaks: true }),
  createToken({ name: "Comment", pattern: /#[^\n]*/, group: "comments", line_breaks: false }),
  Size,
  Numeral,
  Text,
  ...Object.values(keyword),
  Name,
  ...Object.values(sign),
];

export const lexer = new Lexer(vocabulary);
