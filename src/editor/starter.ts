/** A spec for the user to edit: a copy of a shipped one, without its claim on the synthetic data. */
import { readFile } from "node:fs/promises";
import { packagePath } from "../system/paths.js";

export async function starterSpec(shipped: string): Promise<string> {
  const text = await readFile(packagePath("specs", `${shipped}.suav`), "utf8");
  return text.replace(
    /data = synthetic\(\).*/,
    '# data = "my-footage" # a COCO folder, relative to this file; or pass --data',
  );
}
