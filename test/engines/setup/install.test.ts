/** Setup's own logic, with stand-ins for conda, npm and the compiler. The engine's tests use a real setup. */
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { installTfjs } from "../../../src/engines/setup/install.js";
import { currentBuild, layoutOf, locateTfjs } from "../../../src/engines/setup/locate.js";
import { bareMachine, NEEDS_LINUX, onLinuxX64, write } from "./sandbox.js";

beforeEach((context) => context.skip(!onLinuxX64, NEEDS_LINUX));

const install = (options = {}) => installTfjs({ log: () => {}, cuda: false, ...options });

function machineWithTools() {
  const { folder, program } = bareMachine();
  const calls = join(folder, "calls");
  const stub = join(folder, "index.js");
  write(stub, 'exports.backend = () => ({ binding: { TF_Version: "2.19.1" } });');
  program("micromamba", `echo "$@" >> "${calls}"; while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/lib"`);
  program("npm", `echo "$@" >> "${calls}"; p=node_modules/@tensorflow/tfjs-node-gpu; mkdir -p $p; cp "${stub}" $p`);
  program("c++", 'while [ "$1" != -o ]; do shift; done; touch "$2"');
  const builds = () => readdirSync(join(folder, "cache", "tfjs")).filter((name) => name !== "current.json");
  return { folder, program, stub, builds, calls: () => readFileSync(calls, "utf8").trim().split("\n") };
}

test("every missing tool is named with its command before anything is written", async () => {
  const { folder, program } = bareMachine();
  program("dnf");
  const { message } = await install().catch((error) => error);
  expect(message).toMatch(/micromamba, mamba or conda: .*install\.sh/);
  expect(message).toContain("a C++ compiler: sudo dnf install gcc-c++");
  expect(message).toContain("npm: sudo dnf install npm");
  expect(existsSync(join(folder, "cache"))).toBe(false);
});

test("an unsupported platform is pointed to the onnx engine", async ({ onTestFinished }) => {
  bareMachine();
  const platform = vi.spyOn(process, "platform", "get").mockReturnValue("win32");
  onTestFinished(() => platform.mockRestore());
  await expect(install()).rejects.toMatchObject({ hint: expect.stringContaining("--engine onnx") });
});

test("a setup uses only conda-forge, runs no npm script, is found, and is not repeated", async () => {
  const { calls } = machineWithTools();
  const installed = await install();
  expect(installed).toMatchObject({ origin: "setup", cuda: false });
  expect(currentBuild().libraryVersion).toBe("2.19.1");
  expect(locateTfjs()).toEqual(installed);
  expect(await install()).toEqual(installed);
  expect(calls()).toEqual([
    expect.stringMatching(/--override-channels --channel conda-forge libtensorflow=2\.19\.1=cpu\*$/),
    expect.stringContaining("--ignore-scripts"),
  ]);
});

test("a CUDA build replaces the CPU build", async () => {
  const { calls, builds } = machineWithTools();
  await install();
  await install({ cuda: true });
  expect(calls()[2]).toMatch(/cudnn=9 .*libcublas .*cuda-nvcc-tools libtensorflow=2\.19\.1=cuda12\*$/);
  expect(locateTfjs().cuda).toBe(true);
  expect(builds()).toEqual([currentBuild().folder]);
});

test("a CUDA build that lacks CUDA is made again", async () => {
  const { calls } = machineWithTools();
  await install({ cuda: true });
  await install({ cuda: true });
  write(join(layoutOf(currentBuild()).conda, "bin", "ptxas"), "");
  await install({ cuda: true });
  expect(calls().filter((call) => call.startsWith("create"))).toHaveLength(2);
});

test.each(["micromamba", "npm", "c++"])("when %s fails, its last lines show and the old setup stays", async (tool) => {
  const { program, builds } = machineWithTools();
  const installed = await install();
  program(tool, "seq 100 >&2; exit 3");
  const { message } = await install({ cuda: true }).catch((error) => error);
  expect(message).toMatch(/exited with status 3\.\n {2}86\n[^]*100$/);
  expect(locateTfjs()).toEqual(installed);
  expect(builds()).toHaveLength(1);
});

test.each([
  ['process.kill(process.pid, "SIGKILL");', "was stopped by SIGKILL"],
  ['exports.backend = () => ({ binding: { TF_Version: "2.4.0" } });', "loaded libtensorflow 2.4.0, not 2.19.1"],
])("a binding that does not load as built is not published", async (source, cause) => {
  const { stub, builds } = machineWithTools();
  write(stub, source);
  await expect(install()).rejects.toThrow(cause);
  expect(currentBuild()).toBeUndefined();
  expect(builds()).toEqual([]);
});

test("a setup that no longer loads is built again", async () => {
  machineWithTools();
  const broken = await install();
  rmSync(join(broken.packageDir, "index.js"));
  expect(existsSync(join((await install()).packageDir, "index.js"))).toBe(true);
  expect(existsSync(broken.packageDir)).toBe(false);
});

test("an interrupted build is cleared away, and one in progress is left alone", async () => {
  const { folder, builds } = machineWithTools();
  const ended = spawnSync(process.execPath, ["-v"]).pid;
  const [interrupted, inProgress] = [ended, process.ppid].map((pid) => join(folder, `cache/tfjs/build-${pid}-abcdef`));
  for (const build of [interrupted, inProgress]) write(join(build, "conda", "part"), "");
  await install();
  expect(builds().sort()).toEqual([basename(inProgress), currentBuild().folder].sort());
});

test("a cache that cannot be written names SUAVC_CACHE", async () => {
  const { folder } = machineWithTools();
  write(join(folder, "cache"), "a file in the folder's place");
  await expect(install()).rejects.toMatchObject({ hint: expect.stringContaining("SUAVC_CACHE") });
});
