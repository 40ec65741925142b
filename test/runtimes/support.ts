/** Python and a browser, for the tests that need them. `.ci/run` shows what to install. */
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import which from "which";
import { packagePath } from "../../src/system/paths.js";

export const PYTHON = process.env.SUAVC_PYTHON ?? "python3";

/** onnxruntime-web's scripts and WebAssembly files. */
export const ONNXRUNTIME_WEB = packagePath("node_modules/onnxruntime-web/dist");

/** Gives standard output. A failure throws, with `code` and `stderr`. */
export async function runPython(args: string[], options: { cwd?: string } = {}): Promise<string> {
  const env = { ...process.env, ORT_DISABLE_TELEMETRY: "1", PYTHONDONTWRITEBYTECODE: "1" };
  return (await promisify(execFile)(PYTHON, args, { ...options, env, maxBuffer: 2 ** 28 })).stdout;
}

const CONTENT_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};

/**
 * Serves folders on a free loopback port: `{ "/": site, "/ort/": ONNXRUNTIME_WEB }`. The longest
 * prefix wins. `url` ends in a slash, and is itself an empty page.
 */
export async function serve(folders: Record<string, string>) {
  const mounts = Object.entries(folders).sort(([a], [b]) => b.length - a.length);
  const server = createServer(async (request, response) => {
    const path = decodeURIComponent(new URL(request.url ?? "/", "http://127.0.0.1").pathname);
    const [prefix, folder] = mounts.find(([prefix]) => path.startsWith(prefix)) ?? [];
    if (path === "/") return response.writeHead(200, { "content-type": "text/html" }).end("<!doctype html>");
    const found = folder && !path.includes("..");
    const body = found && (await readFile(join(folder, path.slice(prefix.length))).catch(() => undefined));
    if (!body) return response.writeHead(404).end();
    response.writeHead(200, { "content-type": CONTENT_TYPES[extname(path)] ?? "application/octet-stream" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    async close() {
      server.closeAllConnections();
      await promisify(server.close.bind(server))();
    },
  };
}

/** Opens `url` in the system's Chromium, which can resolve no other host. `errors` collects what the page throws. */
export async function openPage(url: string) {
  const browser = await chromium.launch({
    executablePath: await which("chromium"),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  try {
    const page = await browser.newPage();
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(url);
    return { page, errors, close: () => browser.close() };
  } catch (error) {
    await browser.close();
    throw error;
  }
}
