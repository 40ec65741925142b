import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { packagePath } from "../../src/system/paths.js";
import { folderWith } from "../data/support.js";

test("on a terminal, a wait is shown even while the thread is busy, and is erased", (context) => {
  if (process.platform !== "linux") context.skip("it needs util-linux's script for a terminal");
  const waiting = JSON.stringify(pathToFileURL(packagePath("dist/cli/waiting.js")));
  const busy = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500)";
  const cwd = folderWith({ "busy.mjs": `import { showWaits } from ${waiting}; showWaits(); ${busy};` });
  const options = { cwd, env: { ...process.env, TERM: "xterm", NODE: process.execPath }, encoding: "utf8" };
  const shown = execFileSync("script", ["-qec", '"$NODE" busy.mjs', "/dev/null"], options);
  expect(shown).toContain("working, ");
  expect(shown.endsWith("\r\x1b[K")).toBe(true);
});
