import { readdirSync, readFileSync } from "node:fs";
import { marked } from "marked";
import { parse } from "shell-quote";
import { packagePath } from "../../src/system/paths.js";

export const PAGES = [
  "README.md",
  ...readdirSync(packagePath("docs")).flatMap((file) => (file.endsWith(".md") ? `docs/${file}` : [])),
];

/** A page's Markdown tokens of one type, however deeply they are nested. */
export function tokensOf(page: string, type: string) {
  const found = [];
  const tokens = marked.lexer(readFileSync(packagePath(page), "utf8"));
  marked.walkTokens(tokens, (token) => void (token.type === type && found.push(token)));
  return found;
}

/** The arguments of each call of suavc in a line of shell. */
export function callsIn(line: string): string[][] {
  const commands = [[]];
  for (const word of parse(line.replace(/^\$ /, ""), (name) => `$${name}`)) {
    if (typeof word === "string" || word.op === "glob") commands.at(-1).push(word.pattern ?? word);
    else commands.push([]);
  }
  return commands.flatMap((words) => {
    const at = words.findIndex((word) => word !== "npx" && !/^\w+=/.test(word));
    return words[at] === "suavc" ? [words.slice(at + 1)] : [];
  });
}

/** Calls in shell blocks, in indented blocks, and after a prompt in any other block. */
export function callsShownIn(page: string): string[][] {
  return tokensOf(page, "code").flatMap(({ lang, text }) => {
    const lines = text.replaceAll("\\\n", " ").split("\n");
    return lines.filter((line) => !lang || lang === "sh" || line.startsWith("$ ")).flatMap(callsIn);
  });
}
