/** What a sweep's results depend on, as digests. They go by content, so files may be moved or copied. */
import { stat } from "node:fs/promises";
import { messageOf, UserError } from "../../base/errors.js";
import type { Split } from "../../data/dataset.js";
import { fileDigest, sha256 } from "../../system/digest.js";

export const digestOf = (value: unknown) => sha256(JSON.stringify(value));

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
      const digest = await fileDigest(path).catch((error: unknown) => {
        throw new UserError(`cannot read ${path}: ${messageOf(error)}`);
      });
      this.files.set(path, { stamp, digest });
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
