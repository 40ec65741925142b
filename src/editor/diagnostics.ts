/** The compiler's diagnostics in the protocol's form. */
import { pathToFileURL } from "node:url";
import { DiagnosticSeverity, type Diagnostic as Published, type Location } from "vscode-languageserver";
import { locationOf, type Diagnostic } from "../language/syntax/diagnostics.js";
import type { Span } from "../language/syntax/tree.js";
import { rangeOf, type OpenSpec } from "./open-spec.js";

export function placeOf(span: Span, { source, uri }: OpenSpec): Location {
  return { uri: span.source.path === source.path ? uri : pathToFileURL(span.source.path).href, range: rangeOf(span) };
}

export function isOwn(diagnostic: Diagnostic, spec: OpenSpec): boolean {
  return locationOf(diagnostic).source.path === spec.source.path;
}

/** The import through which the spec reaches a file. */
function importLeadingTo(path: string, spec: OpenSpec): Span {
  const { modules, file } = spec.syntax;
  const leadsThere = (specifier: string) => {
    const reached = new Set([spec.importOf(specifier)?.path]);
    for (const each of reached) {
      const globals = modules.all.find(({ source }) => source.path === each)?.globals.values() ?? [];
      for (const { name } of globals) reached.add(name.span.source.path);
    }
    return reached.has(path);
  };
  return (file.imports.find(({ from }) => leadsThere(from.text)) ?? file.imports[0])?.from.span ?? spec.span(0);
}

/** An error in another file is shown on the import, as that file may be closed, or sound when taken alone. */
export function published(diagnostic: Diagnostic, spec: OpenSpec): Published {
  const { code, severity, message, notes, hint, file, line } = diagnostic;
  const at = locationOf(diagnostic);
  const own = isOwn(diagnostic, spec);
  const labels = [...(own ? [] : [{ span: at, text: message }]), ...(at.labels ?? [])];
  return {
    source: "suavc",
    code,
    severity: severity === "error" ? DiagnosticSeverity.Error : DiagnosticSeverity.Warning,
    range: rangeOf(own ? at : importLeadingTo(at.source.path, spec)),
    message: [own ? message : `${file}:${line}: ${message}`, ...notes, ...(hint ? [`hint: ${hint}`] : [])].join("\n"),
    relatedInformation: labels.map(({ span, text }) => ({ location: placeOf(span, spec), message: text })),
  };
}
