/** `suavc lsp` as a process, spoken to by the protocol's own client library. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createProtocolConnection } from "vscode-languageserver/node.js";
import { packagePath } from "../../src/system/paths.js";
import { small } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "suavc lsp é "));
const server = spawn(process.execPath, [
  packagePath("cli/suavc.js"),
  "lsp",
  "--stdio",
  `--clientProcessId=${process.pid}`,
]);
const client = createProtocolConnection(server.stdout, server.stdin);
const waiting = new Map<string, (diagnostics) => void>();
const EVERYWHERE = { start: { line: 0, character: 0 }, end: { line: 99, character: 0 } };

const uriOf = (name: string) => pathToFileURL(join(folder, name)).href;
const nextDiagnostics = (uri: string) =>
  new Promise<{ code; range; message; relatedInformation }[]>((resolve) => waiting.set(uri, resolve));
const ask = (method: string, uri: string, rest = {}) =>
  client.sendRequest(`textDocument/${method}`, { textDocument: { uri }, ...rest });
const at = (line: number, character: number) => ({ position: { line, character } });

function open(uri: string, text: string) {
  client.sendNotification("textDocument/didOpen", { textDocument: { uri, languageId: "suav", version: 1, text } });
  return nextDiagnostics(uri);
}

function change(uri: string, text: string, range?) {
  client.sendNotification("textDocument/didChange", {
    textDocument: { uri, version: 2 },
    contentChanges: [{ text, range }],
  });
  return nextDiagnostics(uri);
}

beforeAll(async () => {
  client.onNotification("textDocument/publishDiagnostics", ({ uri, diagnostics }) => waiting.get(uri)?.(diagnostics));
  client.listen();
  await client.sendRequest("initialize", { processId: process.pid, rootUri: null, capabilities: {} });
  await client.sendNotification("initialized", {});
});

afterAll(() => {
  server.kill();
  rmSync(folder, { recursive: true });
});

test("an error is shown where it is, in a file with Windows line ends, and goes with its quick fix", async () => {
  const uri = uriOf("typo.suav");
  const range = { start: { line: 3, character: 13 }, end: { line: 3, character: 17 } };
  expect(await open(uri, small("features = rleu(image)").replaceAll("\n", "\r\n"))).toMatchObject([
    { code: "unknown-name", severity: 1, range, message: "`rleu` is not defined\nhint: did you mean `relu`?" },
  ]);
  expect(await ask("codeAction", uri, { range, context: { diagnostics: [] } })).toMatchObject([
    { title: "Change to relu", kind: "quickfix", edit: { changes: { [uri]: [{ range, newText: "relu" }] } } },
  ]);
  expect(await change(uri, "relu", range)).toEqual([]);
});

test("a half-written buffer with no file has its error, hover, hints and completion, and is not formatted", async () => {
  const uri = "untitled:Untitled-1";
  expect(await open(uri, small("a = max_pool(image, "))).toMatchObject([{ code: "syntax" }]);
  expect(await ask("hover", uri, at(3, 4))).toMatchObject({
    contents: { value: "```text\n64x32x1, stride 1, receptive field 1\n```" },
  });
  expect(await ask("inlayHint", uri, { range: EVERYWHERE })).toContainEqual({
    ...at(4, 28),
    label: "2 parameters",
    paddingLeft: true,
  });
  expect(await ask("completion", uri, at(8, 22))).toContainEqual(expect.objectContaining({ insertText: "kernel: " }));
  expect(await ask("definition", uri, at(3, 15))).toMatchObject({ uri, range: { start: { line: 2, character: 2 } } });
  expect(await ask("formatting", uri, { options: {} })).toEqual([]);
});

test("definition leads into the standard library, and formatting gives the one style", async () => {
  const [uri, library] = [uriOf("library.suav"), packagePath("specs/std/fpn.suav")];
  await open(uri, 'from "std/fpn" import Fpn\ndef F( )=Fpn( 8 )');
  const line = readFileSync(library, "utf8")
    .split("\n")
    .findIndex((text) => text.startsWith("block Fpn"));
  expect(await ask("definition", uri, at(1, 10))).toEqual({
    uri: pathToFileURL(library).href,
    range: { start: { line, character: 6 }, end: { line, character: 9 } },
  });
  expect(await ask("formatting", uri, { options: {} })).toMatchObject([
    { newText: 'from "std/fpn" import Fpn\n\ndef F() = Fpn(8)\n' },
  ]);
});

test("an importer follows its import: missing, saved, edited but unsaved, then closed", async () => {
  const [uri, parts] = [uriOf("main.suav"), uriOf("parts.suav")];
  expect(await open(uri, small('from "./parts" import f', "features = f(image)"))).toMatchObject([
    { code: "unreadable-file" },
  ]);

  writeFileSync(join(folder, "parts.suav"), "def f(x: map) = x");
  client.sendNotification("workspace/didChangeWatchedFiles", { changes: [{ uri: parts, type: 1 }] });
  expect(await nextDiagnostics(uri)).toEqual([]);

  const [alone, throughImport] = await Promise.all([open(parts, "\ndef f(x: map) = x.depth"), nextDiagnostics(uri)]);
  expect(alone).toEqual([]);
  expect(throughImport).toMatchObject([
    {
      code: "unknown-field",
      range: { start: { line: 0, character: 5 } },
      relatedInformation: [{ location: { uri: parts, range: { start: { line: 1, character: 18 } } } }],
    },
  ]);

  client.sendNotification("textDocument/didClose", { textDocument: { uri: parts } });
  expect(await nextDiagnostics(uri)).toEqual([]);
});

test("it ends cleanly when told to", async () => {
  await client.sendRequest("shutdown");
  client.sendNotification("exit");
  expect(await once(server, "exit")).toEqual([0, null]);
});
