/** Finds a built tfjs binding by looking at files alone: no native code is loaded here. */
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { z } from "zod";
import { cachePath } from "../../system/paths.js";

export const TFJS_PACKAGE = "@tensorflow/tfjs-node-gpu";
/** Where the package looks for its binding, on every Node that has N-API 8 or later. */
export const BINDING = join("lib", "napi-v8", "tfjs_binding.node");
/** conda-forge's libtensorflow needs newer copies of these than most distributions have. */
export const RUNTIME_LIBRARIES = ["libgcc_s.so.1", "libstdc++.so.6"];

export interface TfjsInstall {
  /** The folder to `require`. */
  readonly packageDir: string;
  /** Variables that the engine's process must start with, on top of this process's own. */
  readonly env: Record<string, string>;
  readonly origin: "stock" | "setup";
  /** Whether the library was built for CUDA; it says nothing about a card or its driver. */
  readonly cuda: boolean;
}

const buildSchema = z.object({ folder: z.string().regex(/^[\w-]+$/), cuda: z.boolean(), libraryVersion: z.string() });
/** One result of `setup`. Each has a folder of its own, and `current.json` names the one in use. */
export type Build = z.infer<typeof buildSchema>;

export function buildsPath(...parts: string[]): string {
  return resolve(cachePath("tfjs", ...parts));
}

export function layoutOf({ folder }: Build) {
  const root = buildsPath(folder);
  return {
    root,
    conda: join(root, "conda"),
    runtime: join(root, "runtime"),
    packageDir: join(root, "node_modules", TFJS_PACKAGE),
  };
}

export function currentBuild(): Build | undefined {
  try {
    return buildSchema.parse(JSON.parse(readFileSync(buildsPath("current.json"), "utf8")));
  } catch {
    // A missing record and a damaged one have the same remedy: another setup.
    return undefined;
  }
}

export function installOf(build: Build): TfjsInstall {
  const { conda, runtime, packageDir } = layoutOf(build);
  const env: Record<string, string> = {};
  const prepend = (name: string, separator: string, ...values: string[]) => {
    env[name] = [...values, process.env[name]].filter(Boolean).join(separator);
  };
  // The loader splits LD_PRELOAD at spaces, but not its search path.
  const isSpaced = conda.includes(" ");
  if (isSpaced) prepend("LD_LIBRARY_PATH", ":", runtime);
  prepend("LD_PRELOAD", ":", ...RUNTIME_LIBRARIES.map((name) => (isSpaced ? name : join(conda, "lib", name))));
  // Some GPU kernels are compiled at first use, with CUDA's ptxas and libdevice.
  if (build.cuda) prepend("XLA_FLAGS", " ", `--xla_gpu_cuda_data_dir="${conda}"`);
  return { packageDir, env, origin: "setup", cuda: build.cuda };
}

/** npm leaves the package without a binding under `--ignore-scripts`, and drops it when its download fails. */
export function stockInstall(from: string = import.meta.url): TfjsInstall | undefined {
  const folders = createRequire(from).resolve.paths(TFJS_PACKAGE) ?? [];
  const packageDir = folders.map((folder) => join(folder, TFJS_PACKAGE)).find(existsSync);
  if (!packageDir || !isBuilt(packageDir, join(packageDir, "deps"))) return undefined;
  // Its install script copies tensorflow.dll beside no binding, so Windows must find it on PATH (tensorflow/tfjs#8433).
  const env: TfjsInstall["env"] =
    process.platform === "win32" ? { PATH: `${join(packageDir, "deps", "lib")};${process.env.PATH}` } : {};
  return { packageDir, env, origin: "stock", cuda: process.platform !== "darwin" };
}

export function locateTfjs(): TfjsInstall | undefined {
  const build = currentBuild();
  return build && isBuilt(layoutOf(build).packageDir, layoutOf(build).conda) ? installOf(build) : stockInstall();
}

/** `prefix` is where libtensorflow was installed. */
function isBuilt(packageDir: string, prefix: string): boolean {
  return existsSync(join(packageDir, BINDING)) && existsSync(join(prefix, "lib"));
}
