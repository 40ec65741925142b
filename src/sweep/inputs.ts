/** What a sweep's results depend on, as digests. They go by content, so files may be moved or copied. */
import { createHash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import type { Split } from "../data/dataset.js";
import { messageOf, UserError } from "../errors.js";

const sha256 = (content: string | Uint8Array) => createHash("sha256").update(content).digest("hex");

export const digestOf = (value: unknown): string => sha256(JSON.stringify(value));

async function stampOf(path: string): Promise<string | undefined> {
  const status = await stat(path).catch(() => undefined);
  return status && `${status.size} ${status.mtimeMs}`;
}

/** The files that a sweep has read, each once. */
export class Inputs {
  private readonly files = new Map<string, { stamp?: string; digest: string }>();

  async fileDigest(path: string): Promise<string> {
    if (!this.files.has(path)) {
      const stamp = await stampOf(path);
      const bytes = await readFile(path).catch((error: unknown) => {
        throw new UserError(`cannot read ${path}: ${messageOf(error)}`);
      });
      this.files.set(path, { stamp, digest: sha256(bytes) });
    }
    return this.files.get(path)!.digest;
  }

  async imagesDigest({ images }: Split): Promise<string> {
    const digests: string[] = [];
    for (const { path } of images) digests.push(await this.fileDigest(path));
    return digestOf(digests);
  }

  /** The first file that has been written or removed since it was read. */
  async firstChanged(): Promise<string | undefined> {
    for (const [path, { stamp }] of this.files) if ((await stampOf(path)) !== stamp) return path;
    return undefined;
  }
}
