/** The edits that diagnostics' hints describe. */
import type { TextEdit } from "vscode-languageserver";
import { locationOf, type Diagnostic, type Location } from "../language/syntax/diagnostics.js";
import type { Code } from "../language/syntax/problems.js";
import type { Span } from "../language/syntax/tree.js";
import { declarationsIn, shippedSpecifiers } from "./library.js";
import { rangeOf, type OpenSpec } from "./open-spec.js";

export interface Fix {
  readonly title: string;
  readonly edit: TextEdit;
}

interface Problem {
  readonly spec: OpenSpec;
  readonly at: Location;
  /** The text that is underlined. */
  readonly found: string;
  readonly hint: string;
}

const fix = (title: string, span: Span, newText: string): Fix => ({ title, edit: { range: rangeOf(span), newText } });
const textOf = ({ source, start, end }: Span) => source.text.slice(start, end);
/** The span of a pipe is only its last stage, which cannot be wrapped alone. */
const isLastStage = ({ source, start }: Span) => source.text.slice(0, start).trimEnd().endsWith("->");

function respell({ at, found, hint }: Problem): Fix[] {
  const meant = /^did you mean `(.*)`\?$/.exec(hint)?.[1];
  return meant ? [fix(`Change to ${meant}`, at, found.startsWith('"') ? `"${meant}"` : meant)] : [];
}

function addImport({ spec, found }: Problem): Fix[] {
  const offers = (specifier: string) => declarationsIn(specifier, spec).some(({ name }) => name.text === found);
  const { imports } = spec.syntax.file;
  return [...new Set([...imports.map(({ from }) => from.text), ...shippedSpecifiers()])]
    .filter(offers)
    .map((specifier) => {
      const title = `Import ${found} from "${specifier}"`;
      const neighbour = imports.find(({ from }) => from.text === specifier)?.names.at(-1);
      if (neighbour) return fix(title, spec.span(neighbour.span.end), `, ${found}`);
      return fix(title, spec.span(0), `from "${specifier}" import ${found}\n${imports.length > 0 ? "" : "\n"}`);
    });
}

function removeImport({ spec, at, found }: Problem): Fix[] {
  const { text } = spec.source;
  return spec.syntax.file.imports.flatMap(({ from, names }) => {
    const index = names.findIndex(({ span }) => span.start === at.start);
    if (index < 0) return [];
    const [before, after] = [names[index - 1], names[index + 1]];
    const line = spec.span(text.lastIndexOf("from", from.span.start), at.end + Number(text[at.end] === "\n"));
    const span = before ? spec.span(before.span.end, at.end) : after ? spec.span(at.start, after.span.start) : line;
    return fix(`Remove the import of ${found}`, span, "");
  });
}

function mendCharacter({ spec, at, found }: Problem): Fix[] {
  const quoted = /^['‘’“”]([^'‘’“”"\n]*)['‘’“”]/.exec(spec.source.text.slice(at.start));
  if (quoted)
    return [fix("Use plain double quotes", spec.span(at.start, at.start + quoted[0].length), `"${quoted[1]}"`)];
  if (found === "×") return [fix("Write the size with x", at, "x")];
  return found === ";" ? [fix("Remove the semicolon", at, "")] : [];
}

function mendSyntax({ spec, at, hint }: Problem): Fix[] {
  if (hint.startsWith("a comment starts"))
    return [fix("Start the comment with #", spec.span(at.start - 1, at.end), "#")];
  if (hint.startsWith("write a digit")) return [fix("Write 0 before the point", at, "0.")];
  if (!hint.startsWith("arguments are written")) return [];
  const start = spec.source.text.slice(0, at.start).trimEnd().length;
  return [fix("Name the argument with a colon", spec.span(start, at.end), ":"), fix("Compare with ==", at, "==")];
}

/** The hint names the coarser map first, or says `coarse` or `fine` for one that is too long to quote. */
function upsample({ at: { labels = [] }, hint }: Problem): Fix[] {
  return labels.flatMap(({ span }, index) => {
    const [coarse, fine] = [textOf(span), labels[1 - index]?.span];
    const names = (lead: string, text: string, tail: string) =>
      [text, `(${text})`].some((form) => hint.includes(lead + form + tail));
    const isQuoted = fine && names("upsample(", coarse, ",") && names("to: ", textOf(fine), ".size");
    return isQuoted && ![span, fine].some(isLastStage) ? fix(`Write ${hint}`, span, hint) : [];
  });
}

function applySigmoid({ at, found }: Problem): Fix[] {
  return [fix("Apply sigmoid", at, isLastStage(at) ? `${found} -> sigmoid` : `sigmoid(${found})`)];
}

const FIXES: Partial<Record<Code, (problem: Problem) => Fix[]>> = {
  "unknown-name": addImport,
  "unused-name": removeImport,
  "unexpected-character": mendCharacter,
  syntax: mendSyntax,
  "map-size-mismatch": upsample,
  "raw-scores": applySigmoid,
  "duplicate-name": ({ spec, at, found, hint }) =>
    hint && /^\s*=/.test(spec.source.text.slice(at.end)) ? [fix(`Override ${found}`, at, `override ${found}`)] : [],
};

/** For a diagnostic in the spec's own file. */
export function fixesFor(diagnostic: Diagnostic, spec: OpenSpec): Fix[] {
  const at = locationOf(diagnostic);
  const problem = { spec, at, found: textOf(at), hint: diagnostic.hint ?? "" };
  // An error inside the library is shown at the user's call, which is not the text that its hint is about.
  const isInLibrary = diagnostic.notes.some((note) => /^in \w+ at (std|suavc)\//.test(note));
  return isInLibrary ? [] : [...(FIXES[diagnostic.code]?.(problem) ?? []), ...respell(problem)];
}
