/** Finding and running the other programs, and saying how to get them. */
import { spawn, type ChildProcess } from "node:child_process";
import type { Readable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import which from "which";
import { UserError } from "../base/errors.js";

const SHOWN_LINES = 15;
const KEPT_CHARACTERS = 64_000;

/** The path of the first of these programs that is on PATH. */
export function findProgram(...names: string[]): string | undefined {
  return names.map((name) => which.sync(name, { nothrow: true }) ?? undefined).find(Boolean);
}

/** Text as one word of a command that the user may paste. */
export function shellWord(text: string): string {
  if (/^[\w./:@+=,-]+$/.test(text)) return text;
  return process.platform === "win32" ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
}

export function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** Its exit status, or the signal that stopped it. */
export function endingOf(child: ChildProcess): Promise<number | NodeJS.Signals> {
  return new Promise((done) => child.on("close", (status, signal) => done(signal ?? status!)));
}

/**
 * Kills `child` when this process ends, even by SIGKILL. A shell waits on a pipe that only we hold open.
 * Windows does so by itself.
 */
export function killWithUs(child: ChildProcess): void {
  if (process.platform === "win32" || child.pid === undefined) return;
  const script = `trap '' INT TERM HUP; read line; kill -KILL ${child.pid}`;
  const witness = spawn("/bin/sh", ["-c", script], { stdio: ["pipe", "ignore", "ignore"] });
  witness.on("error", () => {});
  child.once("exit", () => witness.kill("SIGKILL"));
}

/** Keeps the end of what a program prints. The result gives its lines so far. */
export function keepLog(...pipes: Readable[]): () => string[] {
  let log = "";
  for (const pipe of pipes) pipe.setEncoding("utf8").on("data", (text) => (log = (log + text).slice(-KEPT_CHARACTERS)));
  return () => stripVTControlCharacters(log).match(/^.*\S.*$/gm) ?? [];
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
export async function runStep({ doing, program, args, cwd, env, hint }: Step): Promise<string> {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
  const [output, transcript] = [keepLog(child.stdout), keepLog(child.stdout, child.stderr)];
  let cause: string | undefined;
  child.on("error", (error) => (cause = error.message));
  const ending = await endingOf(child);
  if (ending === 0) return output().join("\n");
  cause ??= `${program} ${typeof ending === "number" ? "exited with status" : "was stopped by"} ${ending}.`;
  throw new UserError([`${doing} failed: ${cause}`, ...transcript().slice(-SHOWN_LINES)].join("\n  "), hint);
}

const PACKAGE_MANAGERS = { "apt-get": "install", dnf: "install", pacman: "-S", zypper: "install" };

/** Each program's package under each of `PACKAGE_MANAGERS`, in that order. */
const PACKAGES: Partial<Record<keyof typeof INSTALL_COMMANDS, string[]>> = {
  compiler: ["g++", "gcc-c++", "gcc", "gcc-c++"],
  ffmpeg: ["ffmpeg", "ffmpeg-free", "ffmpeg", "ffmpeg"],
};

/** Where a platform has a way of its own. */
const INSTALL_COMMANDS = {
  compiler: {},
  npm: {},
  ffmpeg: { darwin: "brew install ffmpeg", win32: "winget install Gyan.FFmpeg" },
  node: { linux: "sudo npx n lts", darwin: "brew install node", win32: "winget install OpenJS.NodeJS.LTS" },
  micromamba: { linux: '"${SHELL}" <(curl -L https://micro.mamba.pm/install.sh)' },
};

export function installCommand(program: keyof typeof INSTALL_COMMANDS): string {
  const commands: Record<string, string> = INSTALL_COMMANDS[program];
  const managed = Object.entries(PACKAGE_MANAGERS).flatMap(([manager, verb], index) =>
    findProgram(manager) ? `sudo ${manager} ${verb} ${PACKAGES[program]?.[index] ?? program}` : [],
  );
  return commands[process.platform] ?? managed[0] ?? `install ${program} with your package manager`;
}
