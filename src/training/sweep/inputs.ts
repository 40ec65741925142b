/** What a sweep's results depend on, as digests. They go by content, so files may be moved or copied. */
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, UserError } from "../../base/errors.js";
import type { Split } from "../../data/dataset.js";
import { fileDigest, sha256 } from "../../system/digest.js";
import { mapFiles } from "../../system/files.js";

export const digestOf = (value: unknown) => sha256(JSON.stringify(value));

/** Of suavc itself, which makes the graphs, the batches and the scores. Its version is the same for many commits. */
export async function codeDigest(folder = fileURLToPath(new URL("../..", import.meta.url))): Promise<string> {
  const files = (await readdir(folder, { recursive: true })).filter((file) => /\.[jt]s$/.test(file));
  return digestOf(await mapFiles(files.sort(), (file) => fileDigest(join(folder, file))));
}

async function stampOf(path: string): Promise<string | undefined> {
  const status = await stat(path).catch(() => undefined);
  return status && `${status.size} ${status.mtimeMs}`;
}

/** The files that a sweep has read, each once. */
export class Inputs {
  private readonly files = new Map<string, { stamp?: string; digest: string }>();
  private readonly repos = new Map<string, string>();
  private code?: Promise<string>;

  codeDigest(): Promise<string> {
    return (this.code ??= codeDigest());
  }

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

  async hubDigest(repo: string, layer: string, log: (line: string) => void): Promise<string> {
    // The hub's client is slow to import.
    const { hubWeights } = await import("../../models/weights/hub.js");
    if (!this.repos.has(repo)) this.repos.set(repo, sha256((await hubWeights(repo, layer, log)).bytes));
    return this.repos.get(repo)!;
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
