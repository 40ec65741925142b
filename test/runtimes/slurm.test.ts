/** `--on slurm`, against a real slurmctld and slurmd. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { packagePath } from "../../src/system/paths.js";
import { findProgram } from "../../src/system/programs.js";
import { studio } from "../support/studio.js";
import { MAIN, SCOUT, TINY_FLAGS, workspace } from "../support/workspace.js";

const { at, suavc } = await workspace();
const ON = ["--on", "slurm", "--sbatch=--time=5"];
const PATIENT = { timeout: 60_000, interval: 50 };
let cluster;

beforeAll(async () => {
  if (!findProgram("sbatch")) return;
  cluster = spawn(packagePath(".ci/slurm"), ["sh", "-c", 'echo "$SLURM_CONF"; cat'], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  [process.env.SLURM_CONF] = await once(createInterface(cluster.stdout), "line");
});
beforeEach((context) => context.skip(!cluster, "Slurm is not installed: install Debian's slurm-wlm and munge"));
afterAll(async () => cluster && (cluster.stdin.end(), await once(cluster, "close")));

const queue = () =>
  execFileSync("squeue", ["--noheader", "--array", "--format=%i"], { encoding: "utf8" }).match(/\S+/g) ?? [];
const sweepOf = (out, ...more) => ["sweep", SCOUT, "--data", "data", ...TINY_FLAGS, "--seeds", "2", "-o", out, ...more];

/** Waits until the first seed has taken so many steps. */
async function firstRunReaches(out, steps) {
  const log = () => {
    const variant = existsSync(at(out)) && readdirSync(at(out)).find((name) => name.startsWith("Scout"));
    const path = variant && at(out, variant, "seed-0", "metrics.jsonl");
    return path && existsSync(path) ? readFileSync(path, "utf8") : "";
  };
  await vi.waitUntil(() => log().split("\n").length > steps, PATIENT);
}

test("a sweep outlives its submitter, a pre-emption and a task that is killed midway, and gives the local table", async () => {
  const flags = ["--steps", "200", "--save-every", "20"];
  const local = await suavc(sweepOf("local", ...flags));
  expect(local.stdout).toMatch(/scout +2\/2 +\d/);

  const submitter = spawn(process.execPath, [MAIN, ...sweepOf("cluster", ...flags, ...ON)], {
    cwd: at("."),
    stdio: "ignore",
  });
  await firstRunReaches("cluster", 30);
  submitter.kill("SIGKILL");
  // As pre-emption does.
  execFileSync("scontrol", ["requeue", queue().find((id) => id.endsWith("_1"))]);
  execFileSync("scancel", ["--signal=KILL", "--full", queue().find((id) => id.endsWith("_0"))]);
  const { status, stdout, stderr } = await suavc(sweepOf("cluster", ...flags, ...ON));
  expect([status, stdout]).toEqual([0, local.stdout]);
  expect(stderr).toContain("1 of 2 runs done");
  const logs = readdirSync(at("cluster", "slurm")).filter((name) => name.endsWith(".log"));
  expect(logs).toHaveLength(3);
  expect(logs.map((name) => readFileSync(at("cluster", "slurm", name), "utf8")).join()).toMatch(
    /seed-0, from step [1-9]/,
  );
});

test("--cancel ends the job, which saves, and the call that waits submits no other", async () => {
  const call = sweepOf("cancelled", "--steps", "100000", "--seeds", "2", ...ON);
  const waiting = suavc(call);
  await firstRunReaches("cancelled", 5);
  expect(await suavc([...call, "--cancel"])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("cancelled 2 tasks"),
  });
  expect(await waiting).toMatchObject({ status: 1, stdout: expect.stringContaining("not complete") });
  expect(queue()).toEqual([]);
  expect(await suavc([...call, "--cancel"])).toMatchObject({ status: 1, stderr: expect.stringContaining("no job") });
});

test("a job that squeue does not list is not submitted again", async () => {
  const { status, stderr } = await suavc(sweepOf("hidden", "--steps", "1", ...ON, "--sbatch=--hold"), {
    SQUEUE_PARTITION: "other",
  });
  expect([status, stderr]).toEqual([1, expect.stringContaining("squeue does not list it")]);
  expect(queue()).toHaveLength(2);
  execFileSync("scancel", queue());
});

test("a task refuses data that changed while it waited", async () => {
  cpSync(at("data"), at("moving"), { recursive: true });
  const call = sweepOf("changed", "--steps", "1", ...ON, "--sbatch=--hold").map((word) =>
    word === "data" ? "moving" : word,
  );
  const submitter = spawn(process.execPath, [MAIN, ...call], { cwd: at(".") });
  for await (const line of createInterface(submitter.stderr)) if (line.includes("2 waiting (JobHeldUser)")) break;
  submitter.kill();
  const [first, second] = readdirSync(at("moving", "train"));
  appendFileSync(at("moving", "train", first), second);
  execFileSync("scontrol", ["release", queue().join()]);
  await vi.waitUntil(() => queue().length === 0, PATIENT);
  const log = readdirSync(at("changed", "slurm")).find((name) => name.endsWith(".log"));
  expect(readFileSync(at("changed", "slurm", log), "utf8")).toContain("changed during the sweep");
});

test("sbatch's refusal is shown", async () => {
  const { status, stderr } = await suavc(sweepOf("refused", "--steps", "1", ...ON, "--sbatch=--partition=absent"));
  expect([status, stderr]).toEqual([1, expect.stringMatching(/invalid partition/i)]);
});

test("detect gathers the lines, errors, tables and pictures of a local call", async (context) => {
  const film = studio(context, { "cut.mp4": "not a video" });
  const flight = (start) => Array.from({ length: 8 }, (_, frame) => [[start + frame, 30, start + frame + 6, 34]]);
  film.film("a.mkv", flight(10));
  film.film("it's.mkv", flight(40));
  const outputsOf = async (...more) => {
    const written = ["--csv", "out/a.csv", "--coco", "out/a.json", "--pictures", "out"];
    const { status, stdout, stderr } = await suavc([
      "detect",
      "suavc/thermal",
      film.at("."),
      "--track",
      "--threshold",
      "0.02",
      ...written,
      ...more,
    ]);
    const files = readdirSync(at("out")).map((name) => {
      const bytes = readFileSync(at("out", name), "base64");
      writeFileSync(at("out", name), "");
      return [name, bytes];
    });
    return { status, stdout, errors: stderr.match(/^error.*/gm), files };
  };
  const local = await outputsOf();
  expect([local.status, local.errors.length, local.files.length]).toEqual([1, 1, 18]);
  expect(local.stdout).toContain('"box"');
  expect(await outputsOf(...ON)).toEqual(local);
  expect(readdirSync(at("runs", "detect"))).toEqual([]);
});
