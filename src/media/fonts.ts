/** Containers and small boards often have no fonts, so two come with the package. */
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { inflateSync } from "node:zlib";
import { writeAtomically } from "../system/atomic-write.js";
import { cachePath } from "../system/paths.js";

const { resolve } = createRequire(import.meta.url);

const LATIN = {
  font: "Share Tech Mono 16",
  fontfile: resolve("@expo-google-fonts/share-tech-mono/400Regular/ShareTechMono_400Regular.ttf"),
};

/** Pango cannot read WOFF, which is a TrueType font with each table deflated: https://www.w3.org/TR/WOFF/ */
function unpack(woff: Buffer): Buffer {
  const [tables, font] = [woff.readUInt16BE(12), Buffer.alloc(woff.readUInt32BE(16))];
  font.writeUInt32BE(woff.readUInt32BE(4));
  font.writeUInt16BE(tables, 4);
  let end = 12 + 16 * tables;
  for (let table = 0; table < tables; table++) {
    const field = (index: number) => woff.readUInt32BE(44 + 20 * table + 4 * index);
    const [tag, start, packed, length, checksum] = [field(0), field(1), field(2), field(3), field(4)];
    const bytes = woff.subarray(start, start + packed);
    (packed < length ? inflateSync(bytes) : bytes).copy(font, end);
    [tag, checksum, end, length].forEach((value, index) => font.writeUInt32BE(value, 12 + 16 * table + 4 * index));
    end += 4 * Math.ceil(length / 4);
  }
  return font;
}

async function openUnifont(): Promise<typeof LATIN> {
  const fontfile = cachePath("fonts", "unifontex.ttf");
  const woff = resolve("@fontsource/unifontex/files/unifontex-latin-400-normal.woff");
  if (!existsSync(fontfile)) await writeAtomically(fontfile, unpack(await readFile(woff)));
  return { font: "UnifontExMono 16", fontfile };
}

let unifont: Promise<typeof LATIN> | undefined;

/** sharp's options for a font that has the letters of `text`. With no cache to write to, the system's fonts must do. */
export async function fontFor(text: string): Promise<typeof LATIN> {
  return /^\p{ASCII}*$/u.test(text) ? LATIN : (unifont ??= openUnifont().catch(() => LATIN));
}
