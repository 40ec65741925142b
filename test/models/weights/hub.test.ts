import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadPretrained } from "../../../src/models/weights/pretrained.js";
import { encodeSafetensors } from "../../../src/models/weights/safetensors.js";
import { scratchFolder, write } from "../../engines/setup/sandbox.js";

vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));

const weight = { shape: [2], data: Float32Array.of(1, 2) };
const file = Buffer.from(encodeSafetensors({ weight }));
const sha256 = createHash("sha256").update(file).digest("hex");
const commit = "c".repeat(40);
const loaded = { tensors: { "backbone.weight": weight }, unused: [] };

const load = (repo = "lab/net", log = () => {}) =>
  loadPretrained(
    { layer: "backbone", source: { kind: "hub", repo } },
    [{ name: "backbone.weight", shape: [2], role: "weight" }],
    log,
  );

async function serve(handler) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handler(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

/** A hub that describes its one file and redirects to storage on another origin, as the real one does. */
async function mockHub({ deliver = (response) => response.end(file), answer } = {}) {
  const storage = await serve((_, response) => deliver(response));
  const hub = await serve((request, response) => {
    if (answer) return answer(response);
    if (request.url.startsWith("/lab/old/")) {
      return response.writeHead(307, { location: request.url.replace("old", "net") }).end();
    }
    const described = { "x-repo-commit": commit, "x-linked-etag": `"${sha256}"`, "x-linked-size": file.length };
    response.writeHead(302, { location: `${storage.url}/blob`, ...described }).end();
  });
  const home = scratchFolder();
  for (const name of [
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "HF_HUB_OFFLINE",
    "HF_TOKEN",
    "HF_TOKEN_PATH",
    "HF_HUB_DISABLE_IMPLICIT_TOKEN",
  ])
    vi.stubEnv(name, undefined);
  vi.stubEnv("HF_HOME", home);
  vi.stubEnv("HF_ENDPOINT", `${hub.url}/`);
  return { hub, storage, home, folder: join(home, "hub", "models--lab--net") };
}

test("a download lands in the standard cache, and the next load makes no request", async () => {
  const { hub, folder } = await mockHub();
  expect(await load()).toEqual(loaded);
  expect(hub.requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
    "HEAD /lab/net/resolve/main/model.safetensors",
    `GET /lab/net/resolve/${commit}/model.safetensors`,
  ]);
  expect(readFileSync(join(folder, "refs", "main"), "utf8")).toBe(commit);
  expect(readFileSync(join(folder, "snapshots", commit, "model.safetensors"))).toEqual(file);
  expect(await load()).toEqual(loaded);
  expect(hub.requests).toHaveLength(2);
});

test("weights that the cache holds under an older commit are not downloaded again", async () => {
  const { storage, folder } = await mockHub();
  write(join(folder, "blobs", sha256), file);
  expect(await load()).toEqual(loaded);
  expect(storage.requests).toHaveLength(0);
});

test("HF_HUB_CACHE comes before HF_HOME, and a renamed model is followed", async () => {
  const { home } = await mockHub();
  vi.stubEnv("HF_HUB_CACHE", join(home, "other"));
  expect(await load("lab/old")).toEqual(loaded);
  expect(existsSync(join(home, "other", "models--lab--old", "refs", "main"))).toBe(true);
});

test("the token goes to the hub and not to its storage", async () => {
  const { hub, storage } = await mockHub();
  vi.stubEnv("HF_TOKEN", "hf_test");
  await load();
  expect(hub.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer hf_test", "Bearer hf_test"]);
  expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test("the token of `hf auth login` serves where HF_TOKEN is not set", async () => {
  const { hub, home } = await mockHub();
  write(join(home, "token"), "hf_saved\n");
  await load();
  expect(hub.requests[0].headers.authorization).toBe("Bearer hf_saved");
});

test.for([
  ["a mirror's token", ""],
  ["hf_saved", "1"],
])("a saved token that cannot serve, or is switched off, is not sent", async ([saved, off]) => {
  const { hub, home } = await mockHub();
  write(join(home, "token"), saved);
  vi.stubEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN", off);
  expect(await load()).toEqual(loaded);
  expect(hub.requests[0].headers.authorization).toBeUndefined();
});

test("another commit than the pinned one is refused", async () => {
  await mockHub();
  await expect(load(`lab/net@${"e".repeat(40)}`)).rejects.toThrow(`gave commit ${commit}`);
});

test("a pinned commit is asked for by name, and is then found whatever main has become", async () => {
  const { hub, folder } = await mockHub();
  write(join(folder, "refs", "main"), "d".repeat(40));
  write(join(folder, "snapshots", "d".repeat(40), "model.safetensors"), "other weights");
  for (let time = 0; time < 2; time++) expect(await load(`lab/net@${commit}`)).toEqual(loaded);
  expect(hub.requests.map(({ url }) => url)).toEqual(Array(2).fill(`/lab/net/resolve/${commit}/model.safetensors`));
});

test("a busy hub and a broken transfer are tried again, and a refusal is not", async () => {
  const faults = [(response) => response.writeHead(503).end(), cut];
  await mockHub({ deliver: (response) => (faults.shift() ?? (() => response.end(file)))(response) });
  expect(await load()).toEqual(loaded);
  const { hub } = await mockHub({ answer: (response) => response.writeHead(401).end() });
  await expect(load()).rejects.toThrow("401");
  expect(hub.requests).toHaveLength(1);
});

test("a token that cannot be sent is not shown", async () => {
  await mockHub();
  vi.stubEnv("HF_TOKEN", "hf_sec\nret");
  const error = await load().catch((error) => error);
  expect(error.message).toContain("HF_TOKEN");
  expect(error.message).not.toContain("hf_sec");
});

test("offline, a model that is not cached is an error without a request", async () => {
  const { hub } = await mockHub();
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  await expect(load()).rejects.toThrow("HF_HUB_OFFLINE forbids a download");
  vi.stubEnv("HF_ENDPOINT", "http://me:secret@127.0.0.1:1");
  await expect(load()).rejects.toMatchObject({ hint: expect.stringContaining("Download http://127.0.0.1:1/") });
  expect(hub.requests).toHaveLength(0);
});

const cut = (response) =>
  response.writeHead(200, { "content-length": file.length }).write(file.subarray(0, 20), () => response.destroy());

test.each([
  ["broke off", { deliver: cut }],
  ["20 bytes arrived", { deliver: (response) => response.end(file.subarray(0, 20)) }],
  ["SHA-256", { deliver: (response) => response.end(Buffer.from(file).fill(7, file.length - 1)) }],
  ["status 503", { deliver: (response) => response.writeHead(503).end() }],
  ["needs a valid HF_TOKEN", { answer: (response) => response.writeHead(401).end() }],
  ["has no model.safetensors", { answer: (r) => r.writeHead(404, { "x-error-code": "EntryNotFound" }).end() }],
  ["did not answer as the hub does", { answer: (response) => response.end("<html>Sign in</html>") }],
])("a failed download (%s) names the way round and caches nothing", async (cause, behaviour) => {
  const { folder } = await mockHub(behaviour);
  await expect(load()).rejects.toMatchObject({
    message: expect.stringContaining(cause),
    hint: expect.stringContaining(`--set 'train.init=[pretrained(backbone, source: "model.safetensors")]'`),
  });
  expect(existsSync(folder)).toBe(false);
});

test("a hub that is down is named with the cause", async () => {
  (await mockHub()).hub.close();
  await expect(load()).rejects.toThrow(/Could not download lab\/net: .*ECONNREFUSED/);
});

test("a damaged cached copy names the folder to delete, and deleting it mends it", async () => {
  const { folder } = await mockHub();
  await load();
  write(join(folder, "snapshots", commit, "model.safetensors"), file.subarray(0, 20));
  await expect(load()).rejects.toMatchObject({ hint: expect.stringContaining(`Delete ${folder}`) });
  rmSync(folder, { recursive: true });
  expect(await load()).toEqual(loaded);
});

test("a cache that cannot be written does not stop the run", async () => {
  const { home } = await mockHub();
  write(join(home, "hub"), "a file in the folder's place");
  const log = vi.fn();
  expect(await load("lab/net", log)).toEqual(loaded);
  expect(log).toHaveBeenLastCalledWith(expect.stringContaining("Could not cache lab/net"));
});

test.each(["../net", "lab/net/extra", "lab/net?x"])("%s is refused as a name without a request", async (repo) => {
  const { hub } = await mockHub();
  await expect(load(repo)).rejects.toThrow("is not a Hugging Face model's name");
  expect(hub.requests).toHaveLength(0);
});
