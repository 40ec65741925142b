/** What `setup` needs of the machine, all checked before anything is downloaded. */
import { UserError } from "../../base/errors.js";
import { findProgram, installCommand } from "../../system/programs.js";
import { platformName } from "../providers.js";
import { buildsPath } from "./locate.js";

/** conda-forge has the libtensorflow that we take for no other. */
const PLATFORMS = ["linux-x64", "linux-arm64"];

export type Tools = Record<"conda" | "compiler" | "npm", string>;

export function setupSupports({ cuda }: { cuda: boolean }): boolean {
  return cuda ? platformName() === "linux-x64" : PLATFORMS.includes(platformName());
}

function findTools(): Partial<Tools> {
  const { CXX, MAMBA_EXE } = process.env;
  return {
    // micromamba's installer defines a shell function, and may leave the program itself off PATH.
    conda: findProgram("micromamba", "mamba", "conda", ...(MAMBA_EXE ? [MAMBA_EXE] : [])),
    compiler: CXX ? findProgram(CXX) : findProgram("c++", "g++", "clang++"),
    npm: findProgram("npm"),
  };
}

/** Each with the command that mends it. */
export function missingTools(): { name: string; command: string }[] {
  const [found, { CXX }] = [findTools(), process.env];
  const compiler = CXX
    ? { name: `the C++ compiler that CXX names (${CXX})`, command: "unset CXX" }
    : { name: "a C++ compiler", command: installCommand("compiler") };
  return [
    found.conda ? [] : { name: "micromamba, mamba or conda", command: installCommand("micromamba") },
    found.compiler ? [] : compiler,
    found.npm ? [] : { name: "npm", command: installCommand("npm") },
  ].flat();
}

export function requireTools(cuda: boolean): Tools {
  if (!setupSupports({ cuda: false })) {
    throw new UserError(
      `Setup builds the tfjs engine on Linux, for x64 and arm64, and this is ${platformName()}.`,
      `Train with --engine onnx, which needs no setup${process.platform === "win32" ? ", or run suavc in WSL 2" : ""}.`,
    );
  }
  if (!setupSupports({ cuda })) {
    throw new UserError(
      `Setup builds the tfjs engine for CUDA on linux-x64 only, and this is ${platformName()}.`,
      "Pass --device cpu. Only an export, in the Python runner, can use this machine's GPU.",
    );
  }
  if (buildsPath().includes(":")) {
    throw new UserError(
      `Libraries cannot be loaded from ${buildsPath()}, because its path has a colon.`,
      "Set SUAVC_CACHE to another folder.",
    );
  }
  const { conda, compiler, npm } = findTools();
  if (conda && compiler && npm) return { conda, compiler, npm };
  const lines = missingTools().map(({ name, command }) => `${name}: ${command}`);
  throw new UserError(
    ["Setup cannot find these programs. Each is followed by the command that mends it:", ...lines].join("\n  "),
    "Then run suavc setup in a new terminal. Or train with --engine onnx, which needs none of them.",
  );
}
