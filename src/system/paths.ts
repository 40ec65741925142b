/** Where the package's own files and the user's cache are. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import envPaths from "env-paths";

const manifestPath = createRequire(import.meta.url).resolve("suavc/package.json");

export const manifest = JSON.parse(readFileSync(manifestPath, "utf8")) as {
  version: string;
  description: string;
  engines: { node: string };
};

export function packagePath(...parts: string[]): string {
  return join(dirname(manifestPath), ...parts);
}

export function cachePath(...parts: string[]): string {
  return join(process.env.SUAVC_CACHE ?? envPaths("suavc", { suffix: "" }).cache, ...parts);
}
