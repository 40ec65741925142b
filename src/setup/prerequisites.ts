/** What `setup` needs of the machine, all checked before anything is downloaded. */
import { UserError } from "../errors.js";
import { buildsPath } from "./locate.js";
import { findProgram, installCommand } from "./programs.js";

/** Where conda-forge builds libtensorflow. */
const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

export interface Tools {
  readonly conda: string;
  readonly compiler: string;
  readonly npm: string;
}

export function setupSupportsPlatform(): boolean {
  return PLATFORMS.includes(`${process.platform}-${process.arch}`);
}

export function requireTools(cuda: boolean): Tools {
  const platform = `${process.platform}-${process.arch}`;
  if (!setupSupportsPlatform()) {
    throw new UserError(
      `The tfjs engine cannot be set up on ${platform}: conda-forge has no libtensorflow for it.`,
      `Train with --engine onnx, which needs no setup${process.platform === "win32" ? ", or run suavc in WSL 2" : ""}.`,
    );
  }
  if (cuda && platform !== "linux-x64") {
    throw new UserError(
      `conda-forge has no CUDA build of libtensorflow for ${platform}.`,
      "Set up the CPU build, or reach the GPU with --engine onnx --device gpu.",
    );
  }
  if (buildsPath().includes(":")) {
    throw new UserError(
      `Libraries cannot be loaded from ${buildsPath()}, because its path has a colon.`,
      "Set SUAVC_CACHE to another folder.",
    );
  }

  const conda = findProgram("micromamba", "mamba", "conda");
  const compiler = process.env.CXX ? findProgram(process.env.CXX) : findProgram("c++", "g++", "clang++");
  const npm = findProgram("npm");
  if (conda && compiler && npm) return { conda, compiler, npm };

  const missing = [
    !conda && `micromamba, mamba or conda: ${installCommand("micromamba")}`,
    !compiler &&
      (process.env.CXX
        ? `the C++ compiler that CXX names (${process.env.CXX}): unset CXX`
        : `a C++ compiler: ${installCommand("compiler")}`),
    !npm && `npm: ${installCommand("npm")}`,
  ].filter(Boolean);
  throw new UserError(
    ["Setup needs programs that are not on PATH. Each is followed by the command that mends it:", ...missing].join(
      "\n  ",
    ),
    "Then run suavc setup again. Or train with --engine onnx, which needs none of them.",
  );
}
