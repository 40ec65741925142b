import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { locateTfjs, stockInstall } from "../../../src/engines/setup/locate.js";
import { bareMachine, NEEDS_LINUX, onLinuxX64, pretendSetup, write } from "./sandbox.js";

test("a stock install counts only with its binding and its library", () => {
  const { folder } = bareMachine();
  const from = join(folder, "main.js");
  const packageDir = join(folder, "node_modules/@tensorflow/tfjs-node-gpu");
  write(join(packageDir, "package.json"), "{}");
  expect(stockInstall(from)).toBeUndefined();
  write(join(packageDir, "lib/napi-v8/tfjs_binding.node"), "");
  expect(stockInstall(from)).toBeUndefined();
  write(join(packageDir, "deps/lib/libtensorflow.so"), "");
  expect(stockInstall(from)).toMatchObject({ packageDir, origin: "stock" });
});

test.each([
  ["record is damaged", (root) => write(join(root, "../current.json"), "{")],
  ["library is gone", (root) => rmSync(join(root, "conda"), { recursive: true })],
  ["binding is gone", (root) => rmSync(join(root, "node_modules"), { recursive: true })],
])("a setup whose %s does not count", (_, damage) => {
  const root = pretendSetup(join(bareMachine().folder, "cache"), false);
  expect(locateTfjs().origin).toBe("setup");
  damage(root);
  expect(locateTfjs()).toEqual(stockInstall());
});

test("conda-forge's runtime is preloaded ahead of the user's own libraries", (context) => {
  context.skip(!onLinuxX64, NEEDS_LINUX);
  const root = pretendSetup(join(bareMachine().folder, "cache"), false);
  vi.stubEnv("LD_PRELOAD", "mine.so");
  expect(locateTfjs().env).toEqual({
    LD_PRELOAD: `${root}/conda/lib/libgcc_s.so.1:${root}/conda/lib/libstdc++.so.6:mine.so`,
  });
});

test("a path with a space stays out of LD_PRELOAD", (context) => {
  context.skip(!onLinuxX64, NEEDS_LINUX);
  const cache = join(bareMachine().folder, "my cache");
  vi.stubEnv("SUAVC_CACHE", cache);
  const root = pretendSetup(cache, false);
  expect(locateTfjs().env).toEqual({ LD_PRELOAD: "libgcc_s.so.1:libstdc++.so.6", LD_LIBRARY_PATH: `${root}/runtime` });
});
