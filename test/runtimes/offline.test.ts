/** The commands run in a network namespace with no interface, under a trace that sees native code and children too. */
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { beforeEach, expect, test } from "vitest";
import { findProgram } from "../../src/system/programs.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { studio } from "../support/studio.js";
import { MAIN, SCOUT, workspace } from "../support/workspace.js";

const { at, data } = await workspace();

beforeEach((context) => context.skip(!findProgram("unshare") || !findProgram("strace"), "no unshare or no strace"));

/** The system calls in which Node, given `args`, names an internet address. A name's look-up is one. */
async function connectionsOf(...args: string[]) {
  const trace = ["strace", "-f", "--seccomp-bpf", "-o", at("trace"), "-e", "trace=connect,sendto,sendmsg,sendmmsg"];
  // suavc must turn the telemetry off by itself.
  const env = { ...process.env, ORT_DISABLE_TELEMETRY: undefined };
  const command = ["--map-root-user", "--net", ...trace, process.execPath, ...args];
  await promisify(execFile)("unshare", command, { cwd: at(), env });
  return readFileSync(at("trace"), "utf8").match(/^.*AF_INET.*$/gm) ?? [];
}

async function expectOffline(...calls: string[][]) {
  for (const call of calls) expect(await connectionsOf(MAIN, ...call), call.join(" ")).toEqual([]);
}

test("the trace sees a child's attempt that Node's sockets have no part in", async () => {
  const script = `require("child_process").spawnSync("bash", ["-c", "echo > /dev/tcp/127.0.0.1/9"])`;
  expect(await connectionsOf("-e", script)).toEqual([expect.stringMatching(/connect\(.*ENETUNREACH/)]);
});

test.for(ENGINES)("training and export on %s open no connection", async (engine, context) => {
  needEngine(context, engine);
  await expectOffline(
    ["train", SCOUT, "--data", data, "--steps", "2", "--engine", engine, "--device", "cpu", "-o", engine],
    ["export", engine, "--engine", engine, "-o", `${engine}.onnx`],
  );
});

test("nor do the other commands", async (context) => {
  const { film, at: inStudio } = studio(context);
  film("clip.mkv", [[[8, 8, 16, 14]], [[9, 8, 17, 14]]]);
  await expectOffline(
    ["doctor"],
    ["demo", "--time", "1s", "-o", "demo"],
    ["data", data, "--sheet", "sheet.png"],
    ["check", SCOUT, "--data", data],
    ["build", SCOUT],
    ["eval", "demo/scout.onnx", "--data", data],
    ["report", "demo", "--data", data, "-o", "page.html"],
    ["detect", "demo", inStudio("clip.mkv"), "--track", "--video", "drawn.mp4"],
  );
  expect(readdirSync(at())).toEqual(expect.arrayContaining(["sheet.png", "compiled", "page.html", "drawn.mp4"]));
});
