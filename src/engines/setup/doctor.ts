/** What works on this machine, and the command that mends each thing that does not. Opens no connection. */
import { mkdtemp, rm } from "node:fs/promises";
import { messageOf, UserError } from "../../base/errors.js";
import { makeFolder } from "../../system/atomic-write.js";
import { cachePath, manifest, packagePath } from "../../system/paths.js";
import { findProgram, installCommand, runStep } from "../../system/programs.js";
import { platformName, reachesGpus } from "../providers.js";
import { nvidiaGpus } from "./gpu.js";
import { locateTfjs, type TfjsInstall } from "./locate.js";
import { missingTools, setupSupports } from "./prerequisites.js";

export interface Finding {
  readonly name: string;
  readonly ok: boolean;
  readonly detail: string;
  /** Absent where no command helps, as on a machine without a GPU. */
  readonly remedy?: string;
}

/** Runs one training step and says what ran it, or rejects with a `UserError`. */
export type Probe = (engine: "tfjs" | "onnx", device: "cpu" | "gpu") => Promise<string>;

const SETUP = "suavc setup";
const USE_ONNX = "suavc train --engine onnx";

export async function diagnose(probe: Probe): Promise<Finding[]> {
  // One at a time: two training steps would compete for the GPU's memory.
  return [
    await attempt("Node", nodeVersion, installCommand("node")),
    { name: "suavc", ok: true, detail: `${manifest.version} in ${packagePath()}` },
    await attempt("sharp", sharpVersions, reinstall("sharp")),
    ...(await checkTfjs(probe)),
    ...(await checkOnnx(probe)),
    await attempt("ffmpeg", ffmpegVersion, installCommand("ffmpeg")),
    await attempt("cache", writableCache, moveCache()),
  ];
}

const missing = (name: string, detail: string, remedy?: string): Finding => ({ name, ok: false, detail, remedy });

/** A `UserError`'s own hint is nearer to the cause than `remedy`, so it comes first. */
async function attempt(name: string, check: () => string | Promise<string>, remedy?: string): Promise<Finding> {
  try {
    return { name, ok: true, detail: await check() };
  } catch (error) {
    const hint = error instanceof UserError ? error.hint : undefined;
    return missing(name, messageOf(error), hint ?? remedy);
  }
}

function nodeVersion(): string {
  const oldest = manifest.engines.node.replace(">=", "");
  const detail = `${process.versions.node} on ${platformName()}`;
  if (process.versions.node.localeCompare(oldest, "en", { numeric: true }) >= 0) return detail;
  throw new UserError(`${detail}; suavc needs ${oldest}`);
}

async function checkTfjs(probe: Probe): Promise<Finding[]> {
  const install = locateTfjs();
  const canSetUp = setupSupports({ cuda: false });
  const stepOnCpu = async () => {
    if (!install) throw new UserError(`not installed${canSetUp ? "" : `; no setup for ${platformName()}`}`);
    return `${await probe("tfjs", "cpu")} (${install.origin === "stock" ? "the stock install" : "built by setup"})`;
  };
  const engine = await attempt("tfjs engine", stepOnCpu, canSetUp ? SETUP : USE_ONNX);
  const gpu = await checkTfjsGpu(probe, engine.ok ? install : undefined);
  const needsSetup = canSetUp && (!engine.ok || gpu.remedy === SETUP);
  const tools = needsSetup ? missingTools() : [];
  return [...tools.map(({ name, command }) => missing("setup", `needs ${name}`, command)), engine, gpu];
}

async function checkTfjsGpu(probe: Probe, working: TfjsInstall | undefined): Promise<Finding> {
  const [name, cards, hidden] = ["tfjs GPU", nvidiaGpus().join(", "), process.env.CUDA_VISIBLE_DEVICES];
  if (!cards && hidden === undefined) return missing(name, "nvidia-smi lists no card");
  if (!cards) return missing(name, `no card with CUDA_VISIBLE_DEVICES="${hidden}"`);
  const remedy = setupSupports({ cuda: true }) ? SETUP : reachesGpus() ? `${USE_ONNX} --device gpu` : undefined;
  if (!working) return missing(name, `found ${cards}, but the engine does not run`, remedy);
  if (!working.cuda) return missing(name, `found ${cards}, but the engine is a CPU build`, remedy);
  return attempt(name, async () => `${await probe("tfjs", "gpu")} (${cards})`, remedy);
}

async function checkOnnx(probe: Probe): Promise<Finding[]> {
  const engine = await attempt("onnx engine", () => probe("onnx", "cpu"), reinstall("onnxruntime-node"));
  if (!engine.ok) return [engine, { ...engine, name: "onnx GPU", detail: "the engine does not run" }];
  return [engine, await attempt("onnx GPU", () => probe("onnx", "gpu"))];
}

async function sharpVersions(): Promise<string> {
  const { versions } = (await import("sharp")).default;
  return `${versions.sharp} with libvips ${versions.vips}`;
}

async function ffmpegVersion(): Promise<string> {
  const program = findProgram("ffmpeg");
  if (!program) throw new UserError("not on PATH; only video needs it");
  const banner = await runStep({ doing: "Starting ffmpeg", program, args: ["-version"] });
  return `${/version (\S+)/.exec(banner)?.[1] ?? "of unknown version"} at ${program}`;
}

async function writableCache(): Promise<string> {
  makeFolder(cachePath());
  await rm(await mkdtemp(cachePath("doctor-")), { recursive: true });
  return cachePath();
}

/** Both packages carry their binaries, so neither needs its install script. */
function reinstall(name: string): string {
  return `npm install --prefix "${packagePath()}" --no-save --ignore-scripts --include=optional ${name}`;
}

function moveCache(): string {
  return process.platform === "win32"
    ? 'setx SUAVC_CACHE "%USERPROFILE%\\suavc-cache"'
    : 'export SUAVC_CACHE="$HOME/suavc-cache"';
}
