import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { synthesize } from "../../src/data/synth/index.js";
import { decodeSafetensors } from "../../src/models/weights/safetensors.js";
import { packagePath } from "../../src/system/paths.js";

export const SCOUT = packagePath("specs/scout.suav");
export const MAIN = packagePath("dist/cli/main.js");

/** Options that make a step of scout take a few milliseconds. */
export const TINY = {
  set: ["train.batch=4", "train.crop=64x64"],
  size: { width: 96, height: 64 },
  engine: "onnx",
  device: "cpu",
} as const;
export const TINY_FLAGS = [
  ...TINY.set.flatMap((item) => ["--set", item]),
  "--size",
  "96x64",
  "--engine",
  "onnx",
  "--device",
  "cpu",
];

/** A folder for one test file, with a small synthetic data set in `data`. */
export async function workspace(size: { width: number; height: number } = TINY.size) {
  const root = mkdtempSync(join(tmpdir(), "suavc test "));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  const at = (...parts: string[]) => join(root, ...parts);
  await synthesize(at("data"), { train: 24, val: 6, size });

  /** Runs the command in this folder, with a cache of its own. */
  const suavc = (args: string[], env = {}) =>
    new Promise<{ status: number; stdout: string; stderr: string }>((resolve) => {
      const options = {
        cwd: root,
        env: { ...process.env, SUAVC_CACHE: at("cache"), CUDA_VISIBLE_DEVICES: "", ...env },
      };
      execFile(process.execPath, [MAIN, ...args], options, (error, stdout, stderr) =>
        resolve({ status: Number(error?.code ?? 0), stdout, stderr }),
      );
    });
  return { at, data: at("data"), suavc };
}

export const checkpointOf = (run: string, name = "last") =>
  decodeSafetensors(readFileSync(join(run, `${name}.safetensors`)), name);

export const jsonLines = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export const metricsOf = (run: string) => jsonLines(readFileSync(join(run, "metrics.jsonl"), "utf8"));
