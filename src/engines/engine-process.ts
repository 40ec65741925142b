/** The near end of an engine's process: requests in, replies out, and an account of any crash. */
import { fork, type ChildProcess } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { UserError } from "../base/errors.js";
import { packagePath } from "../system/paths.js";
import type { Reply, Request, Results } from "./protocol.js";

const LOG_CHARACTERS_KEPT = 4000;
const LOG_LINES_SHOWN = 6;

export class EngineProcess {
  private readonly child: ChildProcess;
  private readonly waiting: ((reply: Reply) => void)[] = [];
  private readonly ended: Promise<void>;
  private log = "";
  private obituary?: string;

  constructor(env: Record<string, string>) {
    this.child = fork(packagePath("dist/src/engines/host/main.js"), {
      env: { ...process.env, ...env },
      execArgv: ["--expose-gc"],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.child.stderr?.on(
      "data",
      (text: Buffer) => (this.log = (this.log + text.toString()).slice(-LOG_CHARACTERS_KEPT)),
    );
    this.child.on("message", (reply: Reply) => this.waiting.shift()?.(reply));
    // A request that cannot be sent means that the process is gone, which "close" reports.
    this.child.on("error", () => {});
    this.ended = new Promise((resolve) => {
      this.child.on("close", (status, signal) => {
        const failure =
          signal === "SIGKILL"
            ? "the engine's process was killed, most likely for lack of memory; try a smaller batch or crop"
            : `the engine's process ended with ${signal ?? `status ${status}`}`;
        this.obituary = failure;
        for (const settle of this.waiting.splice(0)) settle({ failure });
        resolve();
      });
    });
  }

  /** Requests may overlap; the engine takes them in order. */
  async ask<R extends Request>(request: R): Promise<Results[R["kind"]]> {
    const reply = await new Promise<Reply>((settle) => {
      if (this.obituary) return settle({ failure: this.obituary });
      this.waiting.push(settle);
      this.child.send(request);
    });
    if ("result" in reply) return reply.result as Results[R["kind"]];
    // ONNX Runtime logs a missing CUDA provider at length, and its failure already says so.
    const lastWords = stripVTControlCharacters(this.log)
      .split("\n")
      .filter((line) => line.trim() && !line.includes("provider_bridge"))
      .slice(-LOG_LINES_SHOWN);
    throw new UserError([reply.failure, ...lastWords.map((line) => `  | ${line}`)].join("\n"));
  }

  close(): Promise<void> {
    this.child.kill("SIGKILL");
    return this.ended;
  }
}
