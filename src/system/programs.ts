/** Finding and running the other programs that setup needs, and saying how to get them. */
import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import which from "which";
import { UserError } from "../base/errors.js";

const SHOWN_LINES = 15;
const KEPT_CHARACTERS = 64_000;

/** The path of the first of these programs that is on PATH. */
export function findProgram(...names: string[]): string | undefined {
  for (const name of names) {
    const path = which.sync(name, { nothrow: true });
    if (path) return path;
  }
  return undefined;
}

export interface Step {
  /** Begins the error's message, as in "Compiling the binding failed". */
  readonly doing: string;
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd?: string;
  readonly env?: Record<string, string>;
  readonly hint?: string;
}

/** Resolves to the standard output. A failure shows the program's last lines. */
export function runStep({ doing, program, args, cwd, env, hint }: Step): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    let output = "";
    let transcript = "";
    const record = (text: string) => (transcript = (transcript + text).slice(-KEPT_CHARACTERS));
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text).slice(-KEPT_CHARACTERS);
      record(text);
    });
    child.stderr.setEncoding("utf8").on("data", record);
    child.on("error", (error) => reject(new UserError(`${doing} failed: ${error.message}`, hint)));
    child.on("close", (status, signal) => {
      if (status === 0) return resolve(output);
      const ending = signal ? `was stopped by ${signal}` : `exited with status ${status}`;
      const lines = stripVTControlCharacters(transcript)
        .split(/[\r\n]+/)
        .filter((line) => line.trim())
        .slice(-SHOWN_LINES);
      reject(new UserError([`${doing} failed: ${program} ${ending}.`, ...lines].join("\n  "), hint));
    });
  });
}

/** The command that installs each program, under the package manager that runs it. */
const INSTALL_COMMANDS = {
  compiler: {
    "apt-get": "sudo apt-get install g++",
    dnf: "sudo dnf install gcc-c++",
    pacman: "sudo pacman -S gcc",
    zypper: "sudo zypper install gcc-c++",
    darwin: "xcode-select --install",
  },
  npm: {
    "apt-get": "sudo apt-get install npm",
    dnf: "sudo dnf install npm",
    pacman: "sudo pacman -S npm",
    zypper: "sudo zypper install npm",
    darwin: "brew install node",
  },
  ffmpeg: {
    "apt-get": "sudo apt-get install ffmpeg",
    dnf: "sudo dnf install ffmpeg-free",
    pacman: "sudo pacman -S ffmpeg",
    zypper: "sudo zypper install ffmpeg",
    darwin: "brew install ffmpeg",
    win32: "winget install Gyan.FFmpeg",
  },
  node: {
    linux: "sudo npx n lts",
    darwin: "brew install node",
    win32: "winget install OpenJS.NodeJS.LTS",
  },
  micromamba: {
    linux: '"${SHELL}" <(curl -L https://micro.mamba.pm/install.sh)',
    darwin: "brew install micromamba",
  },
} satisfies Record<string, Record<string, string>>;

export function installCommand(program: keyof typeof INSTALL_COMMANDS): string {
  const commands: Record<string, string> = INSTALL_COMMANDS[program];
  const manager = Object.keys(commands).find((name) => findProgram(name));
  return commands[process.platform] ?? commands[manager ?? ""] ?? `install ${program} with your package manager`;
}
