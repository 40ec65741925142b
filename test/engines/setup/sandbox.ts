import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";

/** A folder that lasts one test, as do the test's changes to the environment. */
export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "suavc-")));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true, force: true });
  });
  return folder;
}

export function write(path, content, options = {}) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, options);
}

/** An empty cache, and a PATH that holds only the stand-in programs that the test writes as shell scripts. */
export function bareMachine() {
  const folder = scratchFolder();
  vi.stubEnv("PATH", join(folder, "bin"));
  vi.stubEnv("SUAVC_CACHE", join(folder, "cache"));
  for (const name of ["CXX", "MAMBA_EXE", "CUDA_VISIBLE_DEVICES", "LD_PRELOAD", "LD_LIBRARY_PATH", "XLA_FLAGS"]) {
    vi.stubEnv(name, undefined);
  }
  const program = (name, script = "") =>
    write(join(folder, "bin", name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o755 });
  return { folder, program };
}

/** The files that a finished setup leaves, without their contents. */
export function pretendSetup(cache, cuda) {
  const root = join(cache, "tfjs", "build-1-abcdef");
  write(join(root, "node_modules/@tensorflow/tfjs-node-gpu/lib/napi-v8/tfjs_binding.node"), "");
  write(join(root, "conda/lib/libtensorflow.so"), "");
  write(join(root, "../current.json"), JSON.stringify({ folder: "build-1-abcdef", cuda, libraryVersion: "2.19.1" }));
  return root;
}

export const onLinuxX64 = process.platform === "linux" && process.arch === "x64";
export const NEEDS_LINUX = "the stand-in programs imitate x64 Linux";
