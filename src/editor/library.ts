/** What there is to import. */
import { join, resolve } from "node:path";
import { SHIPPED_FOLDERS, specifiersIn } from "../language/files.js";
import { Report } from "../language/syntax/diagnostics.js";
import { parseLeniently } from "../language/syntax/repair.js";
import type { Declaration } from "../language/syntax/tree.js";
import type { OpenSpec } from "./open-spec.js";

export function shippedSpecifiers(): string[] {
  return [...SHIPPED_FOLDERS].flatMap(([name, folder]) => specifiersIn(folder, `${name}/`));
}

/** The specs in the folder that has been typed so far, or else the shipped ones and the file's neighbours. */
export function specifiersAfter(typed: string, { source }: OpenSpec): string[] {
  const prefix = typed.replace(/[^/]*$/, "");
  if (prefix === "") return [...shippedSpecifiers(), ...specifiersIn(source.directory, "./")];
  const [first = "", ...rest] = prefix.split("/");
  const shipped = SHIPPED_FOLDERS.get(first);
  return specifiersIn(shipped ? join(shipped, ...rest) : resolve(source.directory, prefix), prefix);
}

export function declarationsIn(specifier: string, spec: OpenSpec): readonly Declaration[] {
  const source = spec.importOf(specifier);
  return (source && parseLeniently(source, new Report())?.declarations) ?? [];
}
