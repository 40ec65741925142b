/** The near end of an engine's process: its calls, and an account of any crash. */
import { fork } from "node:child_process";
import { messageOf, UserError } from "../base/errors.js";
import { connect } from "../system/calls.js";
import { packagePath } from "../system/paths.js";
import { endingOf, keepLog } from "../system/programs.js";
import type { EngineCalls } from "./protocol.js";

const LOG_LINES_SHOWN = 6;
const KILLED = "was killed, most likely for lack of memory; try a smaller batch or crop";

export type EngineProcess = ReturnType<typeof startEngine>;

export function startEngine(env: Record<string, string>) {
  const child = fork(packagePath("dist/src/engines/host/main.js"), {
    env: { ...process.env, ...env },
    // Each step leaves its batch as garbage, which would have this small heap collected in full every few steps.
    execArgv: ["--expose-gc", "--heap-growing-percent=400"],
    serialization: "advanced",
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  const logLines = keepLog(child.stderr!);
  const { calls, end } = connect<EngineCalls>({
    post: (message) => child.send(message),
    on: (receive) => child.on("message", receive),
  });
  // A call that cannot be sent means that the process is gone, which its ending reports.
  child.on("error", () => {});
  const ended = endingOf(child).then((ending) => {
    const how = typeof ending === "number" ? `ended with status ${ending}` : `ended with ${ending}`;
    end(new Error(`the engine's process ${ending === "SIGKILL" ? KILLED : how}`));
  });
  return {
    calls,
    /** Throws a call's failure again, with the engine's last words. */
    explain(this: void, error: unknown): never {
      throw new UserError([messageOf(error), ...logLines().slice(-LOG_LINES_SHOWN)].join("\n  | "));
    },
    close(this: void): Promise<void> {
      child.kill("SIGKILL");
      return ended;
    },
  };
}
