import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, UserError } from "../base/errors.js";

/** Replaces a file whole or not at all, whatever stops the process or fills the disk. */
export async function writeAtomically(path: string, content: Uint8Array | string): Promise<void> {
  const aside = `${path}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    const file = await open(aside, "w");
    try {
      await file.writeFile(content);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(aside, path);
  } catch (error) {
    await rm(aside, { force: true }).catch(() => {});
    throw new UserError(`cannot write ${path}: ${messageOf(error)}`);
  }
}
