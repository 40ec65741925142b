/** Streams come from a server of the test's own, on the loopback address. No test opens a real camera. */
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import sharp from "sharp";
import { describe, expect, onTestFinished, test } from "vitest";
import { findFfmpeg } from "../../src/media/ffmpeg.js";
import { decodeLive, liveSource, PATIENCE } from "../../src/media/live.js";
import { framesOf, listSources } from "../../src/media/sources.js";
import { shownAddress, withoutSecrets } from "../../src/system/address.js";
import { packagePath } from "../../src/system/paths.js";
import { detectFiles } from "../../src/watch/files.js";
import { frameWith } from "../support/rectangles.js";
import { collect, needFfmpeg, rectangleDetector, studio } from "../support/studio.js";
import { jsonLines, MAIN } from "../support/workspace.js";

const PASSWORD = "hunter2";
const LOGIN = `Basic ${btoa(`admin:${PASSWORD}`)}`;
process.env.no_proxy = "127.0.0.1";

/** `answer` gets each response to a client that has logged in, and its number from 0. */
async function serve(context, answer) {
  needFfmpeg(context);
  let clients = 0;
  const server = createServer((request, response) => {
    if (request.headers.authorization === LOGIN) return answer(response, clients++);
    response.writeHead(401, { "WWW-Authenticate": 'Basic realm="camera"' }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const place = `127.0.0.1:${server.address().port}/sky`;
  return { url: `http://admin:${PASSWORD}@${place}?token=${PASSWORD}`, name: `http://${place}?***` };
}

/** Motion JPEG, as simple cameras send it. */
async function sendFrames(response, count) {
  const { data, ...raw } = frameWith(96, 64, [[16, 16, 24, 24]]);
  const jpeg = await sharp(data, { raw }).jpeg().toBuffer();
  const head = `--edge\r\nContent-Type: image/jpeg\r\nContent-Length: ${jpeg.length}\r\n\r\n`;
  if (!response.headersSent) response.writeHead(200, { "Content-Type": "multipart/x-mixed-replace; boundary=edge" });
  for (let frame = 0; frame < count; frame++)
    response.write(Buffer.concat([Buffer.from(head), jpeg, Buffer.from("\r\n")]));
}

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
  await sendFrames(second, 30);
  const resumed = (await results.next()).value;
  expect(resumed.frame - resumed.dropped).toBe(100);
  expect(resumed.time - newest.time).toBeGreaterThan(PATIENCE.firstPause / 1000);
  stop.abort();
  expect(await collect(results)).toEqual([]);
  expect(notes).toEqual([
    expect.stringContaining(`${name} stopped`),
    `${name} is back`,
    `${name}: searched 3 frames, and dropped ${resumed.frame - 2}`,
  ]);
});

test("a stream that falls silent is opened again", async (context) => {
  const { url } = await serve(context, (response) => sendFrames(response, 30));
  const [notes, patience] = [[], { ...PATIENCE, nextFrame: 100, firstPause: 1 }];
  const log = (note) => notes.push(note);
  for await (const { index } of decodeLive(
    findFfmpeg(""),
    liveSource(url),
    new AbortController().signal,
    log,
    patience,
  ))
    if (index > 0 && notes.length > 0) break;
  expect(notes).toEqual([expect.stringContaining("it sent no frame for 0.1 s"), expect.stringContaining("is back")]);
});

test("a file on a web server gives every frame, and ends", async (context) => {
  const { at, film } = studio(context);
  film("clip.mkv", Array(25).fill([]));
  const { url } = await serve(context, (response) => response.end(readFileSync(at("clip.mkv"))));
  const results = await collect(detectFiles(rectangleDetector(), [url]));
  expect(results.map(({ time }) => time)).toEqual(Array.from({ length: 25 }, (_, frame) => frame / 10));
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

describe("addresses", () => {
  test.each([
    ["rtsp://cam:554/a/1", "rtsp://cam:554/a/1"],
    ["rtsp://admin:se@cret@[::1]:554/a", "rtsp://[::1]:554/a"],
    ["rtsp://admin:12/cret@cam/a", "rtsp://***"],
    ["rtsp://admin:se#cret@cam/a", "rtsp://***"],
    ["http://cam/a?pwd=se@cret", "http://***"],
    ["srt://cam:9000?passphrase=secret", "srt://cam:9000?***"],
    ["rtsp://cam/user=admin_password=secret_channel=1", "rtsp://cam/user=***"],
    ["rtsp://admin:secret", "rtsp://admin:***"],
    [" rtsp:/admin:secret@cam/a", "rtsp:/cam/a"],
    ["admin:secret@cam/a", "cam/a"],
    ["cam/a?pwd=secret", "cam/a?***"],
    ["C:\\clips\\a@b=1.mp4", "C:\\clips\\a@b=1.mp4"],
    ["clips/a@b=1.mp4", "clips/a@b=1.mp4"],
  ])("%s is shown as %s", (address, shown) => {
    expect(shownAddress(address)).toBe(shown);
    expect(withoutSecrets(`no '--in=${address}'`, [`--in=${address}`])).toBe(`no '--in=${shown}'`);
  });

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
