// Rewrites what is derived from the specs and built-ins: compiled/, specs/shipped.json and docs/reference.md.
// CI fails when they differ.
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, parse, sep } from "node:path";
import { buildInto } from "../dist/src/export/build.js";
import { compile } from "../dist/src/language/files.js";
import { specDigest } from "../dist/src/models/runs/pins.js";
import { fileDigest } from "../dist/src/system/digest.js";
import { SHIPPED_DIGESTS } from "../dist/src/training/default-data.js";
import { REFERENCE, renderReference } from "./reference.js";

/** The graphs are too large to commit, so their digests stand for them. */
async function build(spec) {
  const folder = join("compiled", parse(spec).name);
  await rm(folder, { recursive: true, force: true });
  await buildInto(folder, compile(spec));
  const lines = [];
  for (const graph of (await readdir(join(folder, "graphs"))).sort()) {
    lines.push(`${await fileDigest(join(folder, "graphs", graph))}  graphs/${graph}\n`);
  }
  await writeFile(join(folder, "graphs.sha256"), lines.join(""));
}

const files = (await readdir("specs", { recursive: true })).map((file) => file.replaceAll(sep, "/"));
const digests = {};
for (const file of files.filter((name) => name.endsWith(".suav") && !name.startsWith("std/")).sort()) {
  const isVariant = /^detector \w+ extends/m.test(await readFile(join("specs", file), "utf8"));
  if (!file.includes("/") && !isVariant) await build(join("specs", file));
  digests[file] = await specDigest(join("specs", file));
}
await writeFile(SHIPPED_DIGESTS, `${JSON.stringify(digests, null, 2)}\n`);
await writeFile(REFERENCE, renderReference());
