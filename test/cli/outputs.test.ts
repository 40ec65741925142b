/** What the command does when its outputs go wrong. A limit on the size of files stands in for a full disk. */
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../src/system/paths.js";
import { studio } from "../support/studio.js";
import { MAIN } from "../support/workspace.js";

/** In `script`, `suavc` is the command, and `detect` searches a clip of 40 frames. */
function shell(context, script, env = {}) {
  const { at, film } = studio(context);
  film("clip.mkv", Array(40).fill([[10, 10, 14, 14]]));
  const start = `set -o pipefail; suavc() { "$0" "$MAIN" "$@"; }; detect() { suavc detect "$RUN" clip.mkv --threshold 0 "$@"; }`;
  const options = {
    cwd: at(""),
    encoding: "utf8",
    env: { ...process.env, MAIN, RUN: packagePath("test/fixtures/run-format-1"), ...env },
  } as const;
  const ended = spawnSync("bash", ["-c", `${start}; ${script}`, process.execPath], options);
  return { ...ended, read: (name) => readFileSync(at(name), "utf8") };
}

test("a reader that leaves early does not cut the other outputs short", (context) => {
  const { status, read } = shell(context, "detect --coco r.json | head -c 1");
  expect([status, JSON.parse(read("r.json")).at(-1).frame]).toEqual([0, 39]);
});

test("on a full disk, the command says so, fails, and leaves whole files", (context) => {
  const { status, stderr, read } = shell(context, "ulimit -f 16; detect --csv r.csv --coco r.json > /dev/full");
  expect(status).toBe(1);
  expect(stderr).toMatch(/cannot write to standard output: ENOSPC.*cannot write r.json: EFBIG/s);
  expect(JSON.parse(read("r.json")).length).toBeGreaterThan(0);
  expect(read("r.csv")).toMatch(/,\r\n$/);
});

test("no command takes an address for a file, or repeats its secrets", (context) => {
  const { status, stdout, stderr } = shell(context, "suavc export rtmp://me:secret@host/live/key -o a.onnx --json");
  expect([status, JSON.parse(stdout).error]).toEqual([
    2,
    expect.stringContaining("rtmp://host/live/*** is an address"),
  ]);
  expect(stderr).not.toMatch(/secret|key/);
});
