/** Which spec was built last in this folder, so that a bare `suavc train` can take it. */
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { UsageError } from "../src/base/errors.js";
import { writeAtomically } from "../src/system/atomic-write.js";
import { cachePath } from "../src/system/paths.js";
import type { Size } from "../src/vision/size.js";

export interface SpecChoice {
  readonly spec: string;
  readonly set?: readonly string[];
  readonly size?: Size;
}

function recordPath(): string {
  return cachePath("builds", `${createHash("sha256").update(process.cwd()).digest("hex")}.json`);
}

export function rememberBuild({ spec, set, size }: SpecChoice): Promise<void> {
  return writeAtomically(recordPath(), JSON.stringify({ spec: resolve(spec), set, size }));
}

export async function lastBuild(): Promise<SpecChoice> {
  try {
    return JSON.parse(await readFile(recordPath(), "utf8")) as SpecChoice;
  } catch {
    throw new UsageError("no spec was named, and none has been built in this folder", "suavc train SPEC");
  }
}
