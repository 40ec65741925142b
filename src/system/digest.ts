import { createHash, type BinaryLike } from "node:crypto";
import { createReadStream } from "node:fs";

export const sha256 = (data: BinaryLike) => createHash("sha256").update(data).digest("hex");

export async function fileDigest(file: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest("hex");
}
