/** Webhooks and brokers are the test's own, on the loopback address. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { userInfo } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import mqtt from "mqtt";
import sharp from "sharp";
import { expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "../../src/system/programs.js";
import { detectFiles } from "../../src/watch/files.js";
import { LIMITS, Outbox } from "../../src/watch/notify/outbox.js";
import { receiverAt } from "../../src/watch/notify/receivers.js";
import { folderWith } from "../data/support.js";
import { collect, rectangleDetector, studio } from "../support/studio.js";

const QUICK = { ...LIMITS, firstPause: 5, longestPause: 20 };

/** A drone for six frames, and then two seconds of sky. */
function flight(context) {
  const { at, film } = studio(context);
  film("clip.mkv", [...Array(6).fill([[70, 30, 74, 34]]), ...Array(20).fill([])]);
  return at("clip.mkv");
}

async function webhook(answer) {
  const server = createServer(async (request, response) => answer(await json(request), response, request));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { port: server.address().port, host: `127.0.0.1:${server.address().port}`, close };
}

/** A real broker, which lets `watch`, with the password `p/w`, use the topics under `sky`. */
async function mosquitto(context) {
  const program = findProgram("mosquitto", "/usr/sbin/mosquitto");
  if (!program) context.skip("mosquitto is not installed");
  const { port, host, close } = await webhook(() => {});
  close();
  const folder = folderWith({ passwords: "", topics: "user watch\ntopic sky/#\n" });
  const at = (name) => join(folder, name);
  await once(spawn("mosquitto_passwd", ["-b", at("passwords"), "watch", "p/w"]), "close");
  const settings = [`listener ${port} 127.0.0.1`, `password_file ${at("passwords")}`, `acl_file ${at("topics")}`];
  writeFileSync(at("conf"), [`user ${userInfo().username}`, ...settings, ""].join("\n"));
  const start = async () => {
    const broker = spawn(program, ["-c", at("conf")]);
    onTestFinished(() => void broker.kill());
    let log = "";
    broker.stderr.on("data", (text) => (log += text));
    await vi.waitUntil(() => log.includes(" running"), 10_000);
    return broker;
  };
  return { host, start };
}

test("a webhook and a broker get each event, and a crop of what was confirmed", async (context) => {
  const [posted, published, notes] = [[], [], []];
  const hook = await webhook((body, response, { url, headers }) => {
    posted.push(body);
    response.writeHead(url === "/key?a=b" && headers.authorization === `Basic ${btoa("me:p/w")}` ? 204 : 403).end();
  });
  const { host, start } = await mosquitto(context);
  await start();
  const listener = await mqtt.connectAsync(`mqtt://${host}`, { username: "watch", password: "p/w" });
  onTestFinished(() => listener.endAsync(true));
  await listener.on("message", (_, bytes) => published.push(JSON.parse(bytes))).subscribeAsync("sky/north");

  const source = flight(context);
  const notify = [`http://me:p%2Fw@${hook.host}/key?a=b`, `mqtt://watch:p%2Fw@${host}/sky/north`];
  const results = await collect(detectFiles(rectangleDetector(), source, { notify, log: (note) => notes.push(note) }));
  const events = results.flatMap(({ frame, events }) => events.map((event) => ({ source, frame, ...event })));
  expect(events.map(({ event }) => event)).toEqual(["confirmed", "lost"]);
  expect(posted).toMatchObject(events);
  await vi.waitFor(() => expect(published).toEqual(posted), 5000);
  expect(notes).toEqual([`http://${hook.host}: delivered 2 events`, `mqtt://${host}: delivered 2 events`]);

  // The crop is the frame's last 64 columns, four times as large.
  const crop = await sharp(Buffer.from(posted[0].crop, "base64")).greyscale().raw().toBuffer();
  expect([crop[128 * 256 + 160] > 240, crop[128 * 256 + 100] < 15]).toEqual([true, true]);
});

test("a receiver that never answers holds no frame back, and what it missed is an error", async (context) => {
  const hook = await webhook(() => {});
  const results = detectFiles(rectangleDetector(), flight(context), { notify: [`http://${hook.host}/key`] });
  for (let frame = 0; frame < 26; frame++) expect((await results.next()).value.frame).toBe(frame);
  hook.close();
  const [error, ...more] = await collect(results);
  expect([error.message, more]).toEqual([expect.stringContaining(`${hook.host} did not get 2 events`), []]);
});

test("messages wait in order while a receiver fails, up to a limit, and a refused one holds none up", async () => {
  const [taken, statuses] = [[], [undefined, 503, 200, 400, 302]];
  const hook = await webhook((body, response) => {
    const status = statuses.length > 0 ? statuses.shift() : 200;
    if (status === 200) taken.push(body);
    if (status) response.writeHead(status, { Location: "/" }).end();
  });
  const outbox = new Outbox(receiverAt(`http://${hook.host}`), () => {}, { ...QUICK, waiting: 5, answer: 1000 });
  for (let message = 1; message <= 7; message++) outbox.add(`${message}`);
  await vi.waitFor(() => expect(taken).toEqual([1, 6, 7]), 10_000);
  expect(await outbox.finish()).toMatchObject({ delivered: 3, undelivered: 4 });
});

test("a broker may start late and restart; a wrong password or a forbidden topic is counted", async (context) => {
  const [{ host, start }, notes] = [await mosquitto(context), []];
  const open = (login, topic) =>
    new Outbox(receiverAt(`mqtt://${login}@${host}/${topic}`), (note) => notes.push(note), QUICK);
  const outbox = open("watch:p%2Fw", "sky/a");
  for (const round of [1, 2]) {
    outbox.add("{}");
    await vi.waitUntil(() => notes.at(-1)?.includes("cannot notify"), 5000);
    const broker = await start();
    await vi.waitUntil(() => notes.at(-1).includes("takes events again"), 5000);
    if (round === 1) await once(broker.kill() && broker, "close");
  }
  expect(await outbox.finish()).toMatchObject({ delivered: 2, undelivered: 0 });
  for (const refused of [open("watch:wrong", "sky/a"), open("watch:p%2Fw", "ground")]) {
    refused.add("{}");
    expect(await refused.finish()).toMatchObject({ undelivered: 1, cause: expect.stringMatching(/Not authorized/) });
  }
  expect(notes.join()).not.toMatch(/wrong|p%2Fw/);
});

test.for(["ftp://host/secret", "host/secret", "mqtt://host/secret/#", "mqtt://host/+/secret"])(
  "%s is refused unquoted",
  async (url, context) => {
    const watching = collect(detectFiles(rectangleDetector(), flight(context), { notify: [url] }));
    await expect(watching).rejects.toThrow(/^--notify takes(?!.*secret)/);
  },
);

test("a login that is only a password is sent", async () => {
  let login;
  const { host } = await webhook((_, response, { headers }) => response.end((login = headers.authorization)));
  await receiverAt(`http://:token@${host}/`).send("{}", AbortSignal.timeout(5000));
  expect(login).toBe(`Basic ${btoa(":token")}`);
});
