// Whether a watch can be left on: `suavc detect --notify` on a looped stream from this machine, which is cut again and again.
// It checks that memory stays flat, that every outage is reported, and that every event is delivered. Linux only.
// Usage: node bench/watch-soak.js MODEL [CLIP] [--minutes 60] [--outages 9] [--fps 5]
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { packagePath } from "../dist/src/system/paths.js";

const number = (value) => ({ type: "string", default: `${value}` });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { minutes: number(60), outages: number(9), fps: number(5) },
});
const [model, clip = "../shared/data/halmstad-ir/clips/IR_DRONE_096.mp4"] = positionals;
const [seconds, outageCount] = [60 * Number(values.minutes), Number(values.outages)];
const PASSWORD = "soak-password";
/** In seconds. An outage outlasts the 10 s that silence takes to be noticed. */
const [OUTAGE, TO_NOTICE, TO_RETURN, SAMPLE] = [20, 15, 30, 5];
const MARKS = 12;

const began = Date.now();
const now = () => (Date.now() - began) / 1000;
const say = (text) => console.log(`${(now() / 60).toFixed(1).padStart(5)} min  ${text}`);

/** The resident size of a process and its children, whichever thread started them. */
function megabytes(pid) {
  try {
    const tasks = readdirSync(`/proc/${pid}/task`);
    const children = tasks.flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
    );
    const own = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
    return children.reduce((sum, child) => sum + megabytes(child), own);
  } catch {
    // It has just ended.
    return 0;
  }
}

async function listen(server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server.address().port;
}

// The camera runs on whether or not anybody watches, so a viewer joins between key frames.
const scratch = mkdtempSync(join(tmpdir(), "suavc-bench-"));
const [loop, csv] = ["loop.mkv", "results.csv"].map((name) => join(scratch, name));
execFileSync("ffmpeg", ["-v", "error", "-i", clip, "-an", "-r", values.fps, "-g", values.fps, "-crf", "18", loop]);
const looping = ["-v", "error", "-re", "-stream_loop", "-1", "-i", loop, "-c", "copy", "-flush_packets", "1"];
const encoder = spawn("ffmpeg", [...looping, "-f", "mpegts", "-"], { stdio: ["ignore", "pipe", "inherit"] });
const viewers = new Set();
let state = "up";
encoder.stdout.on("data", (bytes) => state === "up" && viewers.forEach((viewer) => viewer.write(bytes)));
const camera = createServer((_, response) => {
  if (state === "refusing") return response.writeHead(403).end();
  viewers.add(response.on("close", () => viewers.delete(response)));
});
const port = await listen(camera);

const posted = new Set();
const hook = createServer(async (request, response) => {
  posted.add((await json(request)).id);
  response.end();
});
const notify = `http://127.0.0.1:${await listen(hook)}/`;

const args = [packagePath("dist/cli/main.js"), "detect", model, "env:CAMERA", "--notify", notify, "--csv", csv];
const env = { ...process.env, no_proxy: "127.0.0.1", CAMERA: `http://admin:${PASSWORD}@127.0.0.1:${port}/sky` };
const watch = spawn(process.execPath, args, { env });
const closed = once(watch, "close");
process.on("exit", () => [watch, encoder].forEach((child) => child.kill()));
let log = "";
watch.stderr.on("data", (text) => (log += text));

const [events, openTracks] = [[], new Set()];
let [frames, dropped] = [0, 0];
const lines = createInterface(watch.stdout).on("line", (line) => {
  assert(!line.includes(PASSWORD));
  const result = JSON.parse(line);
  if (result.frame !== undefined) [frames, dropped] = [frames + 1, dropped + result.dropped];
  for (const { event, track, cause } of result.events) {
    events.push({ event, at: now() });
    if (track === undefined) say(`${event}${cause ? `: ${cause}` : ""}`);
    else openTracks[event === "confirmed" ? "add" : "delete"](track);
  }
  if (result.frame === undefined) assert.equal(openTracks.size, 0, "an outage left a track open");
});
await Promise.race([once(lines, "line"), closed.then(() => assert.fail(log))]);

const start = now();
const until = (share) => sleep(1000 * Math.max(0, start + share * seconds - now()));
const peaks = Array(MARKS).fill(0);
async function measure() {
  for (let mark = 0; mark < MARKS; mark++) {
    for (; now() < start + ((mark + 1) * seconds) / MARKS; await sleep(1000 * SAMPLE))
      peaks[mark] = Math.max(peaks[mark], megabytes(watch.pid));
    const files = readdirSync(`/proc/${watch.pid}/fd`).length;
    say(`at most ${peaks[mark].toFixed(0)} MB, ${files} open files, ${frames} frames, ${events.length} events`);
  }
}

const outages = [];
async function disturb() {
  for (let index = 0; index < outageCount; index++) {
    await until((index + 0.5) / outageCount);
    state = ["switched off", "silent", "refusing"][index % 3];
    outages.push(now());
    say(`the camera is ${state}`);
    if (state === "switched off") camera.close();
    if (state !== "silent") camera.closeAllConnections();
    await sleep(1000 * OUTAGE);
    if (!camera.listening) await listen(camera, port);
    state = "up";
  }
}
await Promise.all([measure(), disturb()]);
watch.kill("SIGINT");
const [status] = await closed;
rmSync(scratch, { recursive: true });

const timesOf = (kind) => events.filter(({ event }) => event === kind).map(({ at }) => at);
const delayOf = (kind, since) => (timesOf(kind).find((at) => at >= since) ?? Infinity) - since;
const toNotice = Math.max(...outages.map((at) => delayOf("offline", at)));
const toReturn = Math.max(...outages.map((at) => delayOf("online", at + OUTAGE)));
const [first, second] = [peaks.slice(0, MARKS / 2), peaks.slice(MARKS / 2)].map((half) => Math.max(...half));
say(`searched ${frames} frames, and dropped ${dropped}; ${timesOf("confirmed").length} tracks were confirmed`);
say(`${outages.length} outages: offline within ${toNotice.toFixed(1)} s, and online within ${toReturn.toFixed(1)} s`);
say(`the webhook got ${posted.size} of ${events.length} events`);
say(`at most ${first.toFixed(0)} MB in the first half, and ${second.toFixed(0)} MB in the second`);
assert.equal(status, 0, log);
assert(!log.includes(PASSWORD));
assert(toNotice < TO_NOTICE && toReturn < TO_RETURN);
assert.equal(timesOf("online").length, outages.length, "it went offline with no outage");
assert.equal(posted.size, events.length);
assert(second > 0 && second < 1.1 * first);
say("passed");
process.exit();
