/** Streams come from a server of the test's own, on the loopback address. No test opens a real camera. */
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findFfmpeg } from "../../src/media/ffmpeg.js";
import { liveSource } from "../../src/media/live-source.js";
import { decodeLive, PATIENCE } from "../../src/media/live.js";
import { framesOf, listSources } from "../../src/media/sources.js";
import { packagePath } from "../../src/system/paths.js";
import { detectFiles } from "../../src/watch/files.js";
import { collect, rectangleDetector, studio } from "../support/studio.js";
import { jsonLines, MAIN } from "../support/workspace.js";
import { jpegOf, PASSWORD, sendFrames, serve } from "./camera.js";

test("frames that come during a search are dropped and counted, and a closed stream is opened again", async (context) => {
  const clients = new EventEmitter();
  const { url, name } = await serve(context, (response) => clients.emit("client", response));
  const [notes, stop] = [[], new AbortController()];
  const results = detectFiles(rectangleDetector(), [url], { log: (note) => notes.push(note), signal: stop.signal });
  const waiting = results.next();
  const [first] = await once(clients, "client");
  await sendFrames(first, 30);
  expect((await waiting).value).toMatchObject({ source: name, frame: 0, time: 0, dropped: 0 });

  await sendFrames(first, 70);
  first.end();
  const [second] = await once(clients, "client");
  const newest = (await results.next()).value;
  expect(newest).toMatchObject({ frame: 99, dropped: 98 });
  const offline = (await results.next()).value;
  expect(offline).toEqual({
    ...{ source: name, time: offline.time, clock: expect.any(String), detections: [] },
    events: [{ event: "offline", time: offline.time, cause: expect.any(String) }],
  });
  await sendFrames(second, 30);
  expect((await results.next()).value.events).toMatchObject([{ event: "online" }]);
  const resumed = (await results.next()).value;
  expect(resumed.frame - resumed.dropped).toBe(100);
  expect(resumed.time - newest.time).toBeGreaterThan(PATIENCE.firstPause / 1000);
  stop.abort();
  expect(await collect(results)).toEqual([]);
  expect(notes).toEqual([`${name}: searched 3 frames, and dropped ${resumed.frame - 2}`]);
});

test("a dead camera loses its tracks, gives each new cause once, and may come back at another size", async (context) => {
  let first;
  const fly = async (response, width) => {
    for (await sendFrames(response, 30, width); !response.destroyed; await sleep(40))
      await sendFrames(response, 1, width);
  };
  const { url } = await serve(context, (response, client) => {
    if (client === 0) return fly((first = response));
    return client < 3 ? response.writeHead(403).end() : fly(response, 128);
  });
  const seen = [];
  for await (const { events, width } of detectFiles(rectangleDetector(), url, { track: true })) {
    seen.push(...events.map(({ event, track, cause }) => [event, track ?? cause, width]));
    if (seen.length === 1) first.destroy();
    if (seen.length >= 6) break;
  }
  expect(seen).toEqual([
    ["confirmed", 1, 96],
    ["offline", expect.stringMatching(/closed|ended/), undefined],
    ["lost", 1, undefined],
    ["offline", "the server refused the user name or password", undefined],
    ["online", undefined, undefined],
    ["confirmed", 2, 128],
  ]);
});

test("a stream that falls silent is opened again", async (context) => {
  const { url } = await serve(context, (response) => sendFrames(response, 30));
  const [outages, patience] = [[], { ...PATIENCE, nextFrame: 300, firstPause: 1 }];
  for await (const item of decodeLive(findFfmpeg(""), liveSource(url), new AbortController().signal, patience))
    if (item.event && outages.push(item) === 2) break;
  expect(outages).toMatchObject([{ event: "offline", cause: "it sent no frame for 0.3 s" }, { event: "online" }]);
});

test("a camera that gives one picture a request is asked again, and is not offline", async (context) => {
  const jpeg = await jpegOf(96);
  const { url } = await serve(context, (response) => response.setHeader("Content-Type", "image/jpeg").end(jpeg));
  const frames = [];
  for await (const { frame } of detectFiles(rectangleDetector(), url)) if (frames.push(frame) === 2) break;
  expect(frames).toEqual([0, expect.any(Number)]);
});

test("a watch that is started again leaves its recordings alone, and so does a search of files", async (context) => {
  const { at, film } = studio(context);
  const { url } = await serve(context, (response) => sendFrames(response, 30));
  const files = { csv: at("out/a.csv"), coco: at("out/a.json"), video: at("out/a.mkv") };
  const watchOneFrame = async () => {
    const results = detectFiles(rectangleDetector(), url, { ...files, pictures: at("out") });
    await results.next();
    await results.return();
    return new Map(readdirSync(at("out")).map((name) => [name, readFileSync(at(`out/${name}`), "latin1")]));
  };
  const first = await watchOneFrame();
  film("clip.mkv", [[]]);
  for (const [kind, path] of Object.entries(files))
    await expect(collect(detectFiles(rectangleDetector(), at("clip.mkv"), { [kind]: path }))).rejects.toThrow("exists");
  const both = await watchOneFrame();
  expect([first.size, both.size]).toEqual([4, 8]);
  for (const [name, bytes] of first) expect(both.get(name)).toBe(bytes);
});

test.for(["clip.mkv", "clip.ts"])("%s on a web server gives every frame, and ends", async (name, context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg("-f lavfi -i testsrc2=size=64x48:rate=10:duration=2.5 -c:v libx264", name);
  const { url } = await serve(context, (response) => response.end(readFileSync(at(name))));
  const results = await collect(detectFiles(rectangleDetector(), [url]));
  expect(results.map(({ time }) => time)).toEqual(Array.from({ length: 25 }, (_, frame) => frame / 10));
});

test("a live playlist is no recording, though the server states its length", async (context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg("-f lavfi -i testsrc2=size=64x48:rate=10:duration=2 -g 10 -hls_time 1 -hls_flags omit_endlist sky.m3u8");
  const { url } = await serve(context, (response) => response.end(readFileSync(at(response.req.url.slice(1)))));
  const frames = framesOf(liveSource(url.replace(/\?.*/, ".m3u8")));
  expect((await frames.next()).value.arrival).toBeGreaterThan(0);
  await frames.return();
});

test("a wrong password is an error that does not repeat it", async (context) => {
  const { url, name } = await serve(context, () => {});
  const [error, more] = await collect(framesOf(liveSource(url.replace("admin", "guest"))));
  expect([error.message, more]).toEqual([
    `cannot open ${name}: the server refused the user name or password`,
    undefined,
  ]);
});

test("Ctrl-C ends a watch with whole outputs, and none holds the password", async (context) => {
  const { at } = studio(context);
  const { url } = await serve(context, (response) => sendFrames(response, 30));
  const outputs = ["--csv", at("a.csv"), "--coco", at("a.json"), "--video", at("a.mkv")];
  const args = [MAIN, "detect", packagePath("test/fixtures/run-format-1"), url, "--threshold", "0", ...outputs];
  const child = spawn(process.execPath, args, { detached: true });
  onTestFinished(() => void child.kill());
  let [stdout, stderr] = ["", ""];
  child.stdout.on("data", (text) => (stdout += text));
  child.stderr.on("data", (text) => (stderr += text));
  // A terminal signals the whole group, ffmpeg included.
  child.stdout.once("data", () => process.kill(-child.pid, "SIGINT"));
  expect(await once(child, "close"), stderr).toEqual([0, null]);

  const lines = jsonLines(stdout);
  const [csv, coco] = ["a.csv", "a.json"].map((name) => readFileSync(at(name), "utf8"));
  const boxes = lines.flatMap(({ detections }) => detections).length;
  expect([JSON.parse(coco).length, csv.split("\r\n").length - 2]).toEqual([boxes, boxes]);
  expect((await collect(framesOf(at("a.mkv")))).map(({ index }) => index)).toEqual(lines.map((_, index) => index));
  expect(stderr).toContain(`searched ${lines.length} frame`);
  expect(stdout + stderr + csv + coco).not.toContain(PASSWORD);
});

/** The command lines of a process and of all under it. */
function commandLines(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return [readFileSync(`/proc/${pid}/cmdline`, "utf8"), ...children.flatMap(commandLines)];
}

test.runIf(process.platform === "linux")(
  "an address from a variable is in no process's arguments, and a killed watch hangs up",
  async (context) => {
    const responses = [];
    const { url } = await serve(context, (response) => responses.push(response) && sendFrames(response, 30));
    const args = [MAIN, "detect", packagePath("test/fixtures/run-format-1"), "env:CAMERA"];
    const child = spawn(process.execPath, args, { env: { ...process.env, CAMERA: url } });
    onTestFinished(() => void child.kill());
    await once(child.stdout, "data");
    const lines = commandLines(child.pid).join("\n");
    expect(lines).toContain("ffmpeg");
    if (findFfmpeg("").hasScriptOptions) expect(lines).not.toContain(PASSWORD);
    child.kill("SIGKILL");
    await vi.waitUntil(() => responses[0].destroyed, 5000);
  },
);

describe("addresses", () => {
  test.each([
    [["rstp://admin:secret@cam/a"], "cannot read rstp://cam/a"],
    [["admin:secret@cam/a"], "cannot open cam/a: no such file"],
    [["camera:0", "camera:1"], "must be the only input"],
  ])("%s is refused before anything is opened", (inputs, message) =>
    expect(listSources(inputs)).rejects.toThrow(message),
  );

  test.each([
    ["camera:2", "linux", "-f v4l2 -i /dev/video2"],
    ["/dev/v4l/by-id/usb-1", "linux", "-f v4l2 -i /dev/v4l/by-id/usb-1"],
    ["camera:0", "darwin", "-f avfoundation -framerate 30 -i 0:none"],
    ["camera:USB Video", "win32", "-f dshow -i video=USB Video"],
  ])("%s on %s", (camera, platform, flags) => expect(liveSource(camera, platform).input.join(" ")).toBe(flags));
});
