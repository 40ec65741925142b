/**
 * Builds tfjs-node-gpu's binding against conda-forge's libtensorflow, in the user's cache.
 *
 * A conda environment cannot be renamed, so each attempt builds in a new folder and stays there.
 * Only a build that has loaded is published, by one rename of `current.json`.
 */
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { messageOf, UserError } from "../../base/errors.js";
import { makeFolder } from "../../system/atomic-write.js";
import { isRunning, runStep } from "../../system/programs.js";
import {
  BINDING,
  buildsPath,
  currentBuild,
  installOf,
  layoutOf,
  RUNTIME_LIBRARIES,
  TFJS_PACKAGE,
  type Build,
} from "./locate.js";
import { requireTools, type Tools } from "./prerequisites.js";

const LIBRARY_VERSION = "2.19.1";
const PACKAGE_VERSION = "4.22.0";
/**
 * conda-forge's libtensorflow asks for none of CUDA, which it loads when it needs it. The last has ptxas and libdevice,
 * with which it compiles some kernels at their first use.
 */
const CUDA_PACKAGES = [
  ...["cuda-version=12", "cuda-cudart", "cuda-cupti", "cuda-nvrtc", "cudnn=9", "nccl"],
  ...["libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse", "cuda-nvcc-tools"],
];

export async function installTfjs(options: { log: (line: string) => void; cuda: boolean; libraryVersion?: string }) {
  const { log, cuda, libraryVersion = LIBRARY_VERSION } = options;
  const current = currentBuild();
  const hasCuda = current && existsSync(join(layoutOf(current).conda, "bin", "ptxas"));
  if (current?.cuda === cuda && current.libraryVersion === libraryVersion && (hasCuda || !cuda)) {
    try {
      await loadBinding(current);
      await removeUnusedBuilds();
      log(`${describe(current)} is already set up in ${layoutOf(current).root}`);
      return installOf(current);
    } catch {
      log("The earlier setup no longer loads, so it is built again");
    }
  }

  const tools = requireTools(cuda);
  const build = { folder: await newBuildFolder().catch(blameCache), cuda, libraryVersion };
  const { root } = layoutOf(build);
  try {
    await removeUnusedBuilds();
    log(`Installing ${describe(build)} from conda-forge with ${basename(tools.conda)}`);
    await installLibrary(build, tools);
    log(`Installing ${TFJS_PACKAGE} ${PACKAGE_VERSION} with npm`);
    const headers = await installPackage(build, tools);
    log(`Compiling its binding with ${basename(tools.compiler)}`);
    await compileBinding(build, tools, headers);
    await loadBinding(build);
    await writeFile(join(root, "current.json"), JSON.stringify(build));
    await rename(join(root, "current.json"), buildsPath("current.json"));
  } catch (error) {
    await rm(root, { recursive: true, force: true });
    blameCache(error);
  }
  await removeUnusedBuilds(current);
  log(`Set up ${describe(build)} in ${root}`);
  return installOf(build);
}

function describe({ libraryVersion, cuda }: Build): string {
  return `libtensorflow ${libraryVersion} (${cuda ? "CUDA" : "CPU"} build)`;
}

/** The programs' failures are worded already, so any other is of writing a file. */
function blameCache(error: unknown): never {
  if (error instanceof UserError) throw error;
  throw new UserError(
    `Setup cannot write to ${buildsPath()}: ${messageOf(error)}`,
    "Set SUAVC_CACHE to a folder that you can write to and that has room.",
  );
}

/** The name holds the process id, which tells a build in progress from an interrupted one. */
async function newBuildFolder(): Promise<string> {
  makeFolder(buildsPath());
  return basename(await mkdtemp(buildsPath(`build-${process.pid}-`)));
}

async function removeUnusedBuilds(replaced?: Build): Promise<void> {
  for (const folder of await readdir(buildsPath())) {
    const pid = /^build-(\d+)-\w{6}$/.exec(folder)?.[1];
    if (!pid || (folder !== replaced?.folder && isRunning(Number(pid)))) continue;
    if (folder === currentBuild()?.folder) continue;
    // Files in use on a network drive cannot be removed yet; the next setup tries again.
    await rm(buildsPath(folder), { recursive: true, force: true }).catch(() => undefined);
  }
}

async function installLibrary(build: Build, tools: Tools): Promise<void> {
  const { conda, runtime } = layoutOf(build);
  const wanted = `libtensorflow=${build.libraryVersion}=${build.cuda ? "cuda12" : "cpu"}*`;
  const packages = [...(build.cuda ? CUDA_PACKAGES : []), wanted];
  await runStep({
    doing: `Installing ${describe(build)}`,
    program: tools.conda,
    args: ["create", "--yes", "--prefix", conda, "--override-channels", "--channel", "conda-forge", ...packages],
    hint: build.cuda
      ? "It needs conda-forge in reach, and an NVIDIA driver as new as the CUDA that the build asks for (see nvidia-smi)."
      : "It needs conda-forge in reach. Without that, train with --engine onnx.",
  });
  await mkdir(runtime);
  for (const name of RUNTIME_LIBRARIES) await symlink(relative(runtime, join(conda, "lib", name)), join(runtime, name));
}

/** Resolves to the folder of the N-API headers, which not every Node comes with. */
async function installPackage(build: Build, tools: Tools): Promise<string> {
  const { root } = layoutOf(build);
  const besideNode = join(dirname(process.execPath), "..", "include", "node");
  const hasHeaders = existsSync(join(besideNode, "node_api.h"));
  const dependencies = { [TFJS_PACKAGE]: PACKAGE_VERSION, ...(hasHeaders ? {} : { "node-api-headers": "^1.5.0" }) };
  await writeFile(join(root, "package.json"), JSON.stringify({ private: true, dependencies }));
  await runStep({
    doing: `Installing ${TFJS_PACKAGE}`,
    program: tools.npm,
    // The package's install script would download another libtensorflow.
    args: ["install", "--ignore-scripts", "--prefix", root, "--global=false", "--no-audit", "--no-fund"],
    cwd: root,
    env: { npm_config_update_notifier: "false" },
    hint: "It needs the npm registry in reach.",
  });
  return hasHeaders ? besideNode : join(root, "node_modules", "node-api-headers", "include");
}

async function compileBinding(build: Build, tools: Tools, headers: string): Promise<void> {
  const { conda, packageDir } = layoutOf(build);
  const binding = join(packageDir, BINDING);
  const libraries = join(conda, "lib");
  const fromBinding = relative(dirname(binding), libraries);
  await mkdir(dirname(binding), { recursive: true });
  await runStep({
    doing: "Compiling the binding",
    program: tools.compiler,
    args: [
      ...["-std=c++17", "-O2", "-w", "-shared", "-fPIC", "-DNAPI_VERSION=8", "-DNODE_GYP_MODULE_NAME=tfjs_binding"],
      ...["-I", headers, "-I", join(conda, "include"), "binding/tfjs_backend.cc", "binding/tfjs_binding.cc"],
      ...["-L", libraries, "-ltensorflow", "-ltensorflow_framework", "-o", binding],
      // RPATH, unlike RUNPATH, wins over another TensorFlow on the user's LD_LIBRARY_PATH.
      ...[`-Wl,-rpath,$ORIGIN/${fromBinding}`, "-Wl,--disable-new-dtags"],
    ],
    cwd: packageDir,
    hint: "The compiler must know C++17. CXX names another one.",
  });
}

/** In a child process, since a library that does not suit the machine can end the process that loads it. */
async function loadBinding(build: Build): Promise<void> {
  const { packageDir, env } = installOf(build);
  const script = "console.log(require(process.argv[1]).backend().binding.TF_Version)";
  const output = await runStep({
    doing: "Loading the binding",
    program: process.execPath,
    args: ["-e", script, packageDir],
    env: { ...env, TF_CPP_MIN_LOG_LEVEL: "2" },
    hint: "Train with --engine onnx, which does not need it.",
  });
  const loaded = output.trim().split("\n").at(-1);
  if (loaded !== build.libraryVersion) {
    throw new UserError(
      `The binding loaded libtensorflow ${loaded}, not ${build.libraryVersion}.`,
      "Take any other libtensorflow out of LD_PRELOAD.",
    );
  }
}
