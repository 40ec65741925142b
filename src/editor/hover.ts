/** Shapes, strides, receptive fields and parameter counts: on hover, and at the end of each binding. */
import type { Hover, InlayHint } from "vscode-languageserver";
import type { Inspection } from "../language/elaborate/inspect.js";
import { valuesWithin } from "../language/elaborate/run.js";
import type { Kind } from "../language/elaborate/values.js";
import { nodesIn, type Expression } from "../language/syntax/tree.js";
import { Describer, documentationOf, layerPathOf, signatureOf } from "./describe.js";
import { mentionAt, statementsOf } from "./mentions.js";
import { rangeOf, type OpenSpec } from "./open-spec.js";

const MOST_USES_SHOWN = 8;
const HINTED: readonly Kind[] = ["map", "vector", "rows", "boxes", "samples", "layer", "number", "size"];

/** The fence is longer than any run of backticks in the spec's own text. */
function fenced(language: string, text: string): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2) + 1);
  return text && `${fence}${language}\n${text}\n${fence}`;
}

function factsOf(nodes: readonly Expression[], inspection: Inspection): string {
  const describer = new Describer(inspection, "full");
  const groups = nodes.map((node) => inspection.valuesOf(node).filter(({ kind }) => kind !== "function"));
  const [only] = groups.length === 1 ? (groups[0] ?? []) : [];
  groups.push(inspection.resultsOf((only && layerPathOf(only)) ?? ""));
  const lines = groups.flatMap((values) => {
    const uses = describer.all(values);
    const more = uses.length - MOST_USES_SHOWN;
    return more > 0 ? [...uses.slice(0, MOST_USES_SHOWN), `and ${more} more`] : uses;
  });
  return lines.join("\n");
}

export function hoverAt(spec: OpenSpec, offset: number): Hover | undefined {
  const mention = mentionAt(spec, offset);
  if (!mention) return undefined;
  const { word, global, definition, nodes = [] } = mention;
  const { inspection } = spec.viewOf(spec.declarationAt(offset));
  const subject = global?.[1] ?? (definition && { name: { ...word, span: definition } });
  const parts = [
    global && fenced("suav", signatureOf(...global)),
    subject && documentationOf(subject),
    inspection && fenced("text", factsOf(nodes, inspection)),
  ];
  const value = parts.filter(Boolean).join("\n\n");
  return value ? { contents: { kind: "markdown", value }, range: rangeOf(word.span) } : undefined;
}

/** A binding has a hint if it comes to one thing in every use, and that is not plain from its text. */
export function inlayHints(spec: OpenSpec): InlayHint[] {
  return spec.syntax.file.declarations.flatMap((declaration) =>
    statementsOf(declaration).flatMap(({ statement: { value } }) => {
      const { inspection } = spec.viewOf(declaration);
      if (!inspection || nodesIn([value]).every(({ kind }) => !["name", "binary"].includes(kind))) return [];
      const values = inspection.valuesOf(value);
      if (!valuesWithin(values, (part) => part.known).some(({ kind }) => HINTED.includes(kind))) return [];
      const [label, ...others] = new Describer(inspection, "brief").all(values);
      if (!label || others.length > 0) return [];
      // A span leaves out the parentheses around it.
      const closing = /^(\s*\))*/.exec(spec.source.text.slice(value.span.end))?.[0] ?? "";
      return { position: rangeOf(spec.span(value.span.end + closing.length)).end, label, paddingLeft: true };
    }),
  );
}
