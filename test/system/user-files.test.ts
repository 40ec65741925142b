import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeUserFile } from "../../src/system/user-files.js";
import { folderWith } from "../data/support.js";

const NOTE = { name: "a note", mark: /^ours/ };

test("only a marked file is replaced, and it keeps its permissions and its links", async () => {
  const folder = folderWith({ ours: "ours, old", theirs: "a diary" });
  const at = (name) => join(folder, name);
  chmodSync(at("ours"), 0o600);
  symlinkSync(at("ours"), at("link"));
  await writeUserFile(at("link"), "ours, new", NOTE);
  await expect(writeUserFile(at("theirs"), "ours", NOTE)).rejects.toThrow("theirs exists, and is not a note");
  expect(["ours", "theirs"].map((name) => readFileSync(at(name), "utf8"))).toEqual(["ours, new", "a diary"]);
  expect([statSync(at("ours")).mode & 0o777, lstatSync(at("link")).isSymbolicLink()]).toEqual([0o600, true]);
});

test.runIf(process.platform === "linux")("a folder that cannot be made under /proc is an error", () =>
  expect(writeUserFile("/proc/suavc/a/note", "ours", NOTE)).rejects.toThrow("cannot write /proc/suavc/a/note"),
);
