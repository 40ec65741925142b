import { spawn, spawnSync } from "node:child_process";
import { chmodSync, lstatSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { formatFile, formatText } from "../../src/editor/format-files.js";
import { compile, compileText } from "../../src/language/files.js";
import { packagePath } from "../../src/system/paths.js";
import { essence, folderWith } from "../language/elaborate/support.js";
import { small } from "./support.js";

const SUAVC = packagePath("cli/suavc.js");
const suavc = (cwd: string, ...args: string[]) =>
  spawnSync(process.execPath, [SUAVC, ...args], { cwd, encoding: "utf8" });

test("fmt keeps a spec in UTF-16", async () => {
  const inUtf16 = (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16();
  const path = join(folderWith({ "a.suav": inUtf16("def  f()=1") }), "a.suav");
  await formatFile(path, "write");
  expect(readFileSync(path)).toEqual(inUtf16("def f() = 1\n"));
});

test("fmt rewrites what it can and leaves the rest byte for byte; --check rewrites nothing", () => {
  const untouched = {
    "broken.suav": Buffer.from("def  f( = 1"),
    "latin.suav": Buffer.from("def  f()=1 # caf\xe9", "latin1"),
    "run/spec.suav": Buffer.from("def  f()=1"),
    "run/run.json": Buffer.from("{}"),
    "sub/metrics.jsonl": Buffer.from(""),
  };
  const folder = folderWith({ ...untouched, "sub/a.suav": "def  f()=1" });
  const read = (name: string) => readFileSync(join(folder, name));

  expect(suavc(folder, "fmt", "--check", "sub")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("would format"),
  });
  expect(read("sub/a.suav").toString()).toBe("def  f()=1");

  const { status, stdout } = suavc(folder, "fmt", "--json");
  expect([status, JSON.parse(stdout)]).toMatchObject([
    1,
    {
      files: 3,
      changed: [join("sub", "a.suav")],
      failed: [{ file: "broken.suav" }, { error: "latin.suav is not UTF-8" }],
    },
  ]);
  expect(read("sub/a.suav").toString()).toBe("def f() = 1\n");
  for (const [name, bytes] of Object.entries(untouched)) expect(read(name)).toEqual(bytes);
});

test("formatting keeps a link, permissions, line ends and a byte-order mark", async () => {
  const folder = folderWith({ "a.suav": "\uFEFF# a\r\ndef f()=1" });
  const [file, link] = [join(folder, "a.suav"), join(folder, "link.suav")];
  chmodSync(file, 0o600);
  symlinkSync(file, link);
  expect([await formatFile(link, "write"), await formatFile(link, "check")]).toEqual([true, false]);
  expect(readFileSync(file, "utf8")).toBe("\uFEFF# a\r\ndef f() = 1\r\n");
  expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o600]);
  expect(formatText("# a\rdef f()=1", "a.suav")).toBe("# a\rdef f() = 1\r");
});

test("check --resolved prints one file that compiles to the same detector", () => {
  const child = 'from "./small" import Small\ndetector Mine extends Small { override score.kernel = 3 }';
  const folder = folderWith({ "small.suav": small(), "mine.suav": child });
  const { stdout } = suavc(folder, "check", "mine.suav", "--resolved", "--set", "train.batch=6");
  expect(stdout).toMatch(/^detector Mine \{\n.*Conv\(1, kernel: 3\).*batch = 6/s);
  expect(essence(compileText(stdout, "a.suav"))).toEqual(
    essence(compile(join(folder, "mine.suav"), { set: ["train.batch=6"] })),
  );
});

test("build --watch follows an import that is missing, broken, then saved by rename, and the spec itself", async () => {
  const spec = small('from "./parts" import Stem', "stem = Stem()", "features = stem(image)");
  const folder = folderWith({ "a.suav": spec });
  const env = { ...process.env, SUAVC_CACHE: join(folder, "cache") };
  const watcher = spawn(process.execPath, [SUAVC, "build", "a.suav", "--watch", "--json"], { cwd: folder, env });
  onTestFinished(() => void watcher.kill());
  const lines = createInterface(watcher.stdout)[Symbol.asyncIterator]();
  const nextResult = async () => JSON.parse((await lines.next()).value);
  const save = (name: string, text: string) => {
    writeFileSync(join(folder, "aside"), text);
    renameSync(join(folder, "aside"), join(folder, name));
    return nextResult();
  };

  expect(await nextResult()).toMatchObject({ diagnostics: [{ code: "unreadable-file" }] });
  expect(await save("parts.suav", "def Stem(")).toMatchObject({ diagnostics: [{ code: "syntax" }] });
  expect(await save("parts.suav", "def Stem() = Conv(2, kernel: 3)")).toMatchObject({ parameters: { stem: 20 } });
  expect(await save("a.suav", spec.replace("64x32", "8x8"))).toMatchObject({ anchors: 64 });
});
