/** Which spec was built last in this folder, so that a bare `suavc train` can take it. */
import { resolve } from "node:path";
import { UsageError } from "../src/base/errors.js";
import { writeAtomically } from "../src/system/atomic-write.js";
import { sha256 } from "../src/system/digest.js";
import { cachePath } from "../src/system/paths.js";
import { readJson } from "../src/system/text.js";
import type { Size } from "../src/vision/size.js";

export interface SpecChoice {
  readonly spec: string;
  readonly set?: readonly string[];
  readonly size?: Size;
}

const recordPath = () => cachePath("builds", `${sha256(process.cwd())}.json`);

export function rememberBuild({ spec, set, size }: SpecChoice): Promise<void> {
  return writeAtomically(recordPath(), JSON.stringify({ spec: resolve(spec), set, size }));
}

export function lastBuild(): Promise<SpecChoice> {
  return readJson(recordPath(), (choice) => choice as SpecChoice).catch(() => {
    throw new UsageError("no spec was named, and none has been built in this folder", "suavc train SPEC");
  });
}
