/** What every section shares: the settings of a call, our command, Python, and the folder of results. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { dirname, join } from "node:path";
import { packagePath } from "../../dist/src/system/paths.js";

export const THREADS = availableParallelism();
export const SIZE = { width: 320, height: 256 };

/** Each shipped detector's overrides. Paper 2 takes its batch whole, which changes no result under frozen norms. */
export const DETECTORS = {
  scout: [],
  fusion: ["train.batch=4"],
  "gc-faster-rcnn": ["train.batch=2", "train.accumulate=1"],
};
export const NANOS = ["yolo11n", "yolo26n"];

export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

export function writeJson(path, value) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `${JSON.stringify(value, null, 2)}\n`);
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const specOf = (name) => packagePath(`specs/${name}.suav`);

/** The arguments that make `build` and `train` see a detector as it is measured. */
export function specArguments(name) {
  const overrides = DETECTORS[name].flatMap((override) => ["--set", override]);
  return [specOf(name), "--size", `${SIZE.width}x${SIZE.height}`, ...overrides];
}

export class Bench {
  constructor(options) {
    this.options = options;
    this.detectors = Object.keys(DETECTORS).filter((name) => this.wants(name));
    this.env = { ...process.env, ORT_DISABLE_TELEMETRY: "1" };
    mkdirSync(options.out, { recursive: true });
  }

  wants(name) {
    return this.options.only?.includes(name) ?? true;
  }

  get data() {
    if (!this.options.data) throw new Error("this section needs --data");
    return this.options.data;
  }

  get clip() {
    if (!this.options.clip) throw new Error("this section needs --clip");
    return this.options.clip;
  }

  path(...parts) {
    return join(this.options.out, ...parts);
  }

  emptyFolder(...parts) {
    rmSync(this.path(...parts), { recursive: true, force: true });
    mkdirSync(this.path(...parts), { recursive: true });
    return this.path(...parts);
  }

  /** A call is a program, its arguments and its environment. */
  suavc(...args) {
    return { argv: [process.execPath, packagePath("cli/suavc.js"), ...args.map(String)], env: this.env };
  }

  python(script, ...args) {
    const env = {
      ...this.env,
      OMP_NUM_THREADS: String(THREADS),
      TORCHINDUCTOR_CACHE_DIR: this.path("compile-cache"),
      // A pool of compiling processes would stay alive, and count as the twin's memory.
      TORCHINDUCTOR_COMPILE_THREADS: "1",
    };
    return { argv: [pythonProgram(), packagePath(`bench/speed/peers/${script}`), ...args.map(String)], env };
  }

  /** Gives its standard output. The folder is ours, or `build` would change which spec a bare `train` takes. */
  run({ argv: [program, ...args], env }) {
    const options = { env, cwd: this.options.out, encoding: "utf8", maxBuffer: Infinity };
    const { status, stdout, stderr, error } = spawnSync(program, args, options);
    if (error) throw error;
    if (status !== 0) throw new Error(`${[program, ...args].join(" ")} failed:\n${stderr.slice(-4000)}`);
    return stdout;
  }

  json(...args) {
    return JSON.parse(this.run(this.suavc(...args, "--json")));
  }

  /** Everything measured into this folder so far, by key. */
  get results() {
    return existsSync(this.path("measured.json")) ? readJson(this.path("measured.json")) : {};
  }

  record(key, result) {
    this.machine ??= describeMachine(this);
    writeJson(this.path("measured.json"), { ...this.results, [key]: { ...result, machine: this.machine } });
    console.error(`${key}: ${JSON.stringify(result)}`);
  }
}

function pythonProgram() {
  if (!process.env.SUAVC_PYTHON) throw new Error("set SUAVC_PYTHON to a Python with bench/speed/requirements.txt");
  return process.env.SUAVC_PYTHON;
}

function describeMachine(bench) {
  const commit = execFileSync("git", ["describe", "--always", "--dirty"], { cwd: packagePath("."), encoding: "utf8" });
  return {
    processor: cpus()[0].model,
    cores: THREADS,
    gibibytes: Math.round(totalmem() / 2 ** 30),
    suavc: commit.trim(),
    Node: process.versions.node,
    "ONNX Runtime": readJson(packagePath("node_modules/onnxruntime-node/package.json")).version,
    ...JSON.parse(bench.run(bench.python("versions.py"))),
  };
}
