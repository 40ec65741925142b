/** The package's own source files, from which the generated module is put together. */
import { readFileSync } from "node:fs";
import { packagePath } from "../../system/paths.js";

/** `path` is from the package's root. Line endings are the same in every checkout. */
export function readSource(path: string): string {
  return readFileSync(packagePath(path), "utf8").replaceAll("\r\n", "\n");
}
