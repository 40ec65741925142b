/** A training process that is started once and then runs only in its turns, so that sides can alternate. Linux only. */
import { spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MILLISECONDS = 100;

/** Paused processes outlive their parent, so they are ended with it. */
const alive = new Set();
process.on("exit", () => alive.forEach((trainee) => trainee.signal("SIGKILL")));

/** A field's growth for each step, from the end of the first: that one was under way before the turn began. */
export function perStep(steps, field) {
  return (steps.at(-1)[field] - steps[0][field]) / (steps.at(-1).step - steps[0].step);
}

const proc = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");
const bytesOf = (text, field) => 1024 * new RegExp(`^${field}:\\s+(\\d+) kB`, "m").exec(text)[1];

/** The kernel's peak resident size of a process, plus its descendants'. Pages that a fork shares count once. */
export function peakBytes(pid, parent) {
  const isFork = parent !== undefined && proc(pid, "cmdline") === proc(parent, "cmdline");
  const shared = isFork
    ? ["Shared_Clean", "Shared_Dirty"].map((field) => bytesOf(proc(pid, "smaps_rollup"), field))
    : [];
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => proc(pid, `task/${task}/children`).match(/\d+/g) ?? [],
  );
  const own = shared.reduce((left, bytes) => left - bytes, bytesOf(proc(pid, "status"), "VmHWM"));
  return children.reduce((sum, child) => sum + peakBytes(child, pid), own);
}

export class Trainee {
  /** The call must append a line with `step` and `seconds` to `metrics` for each step, and never finish. */
  constructor({ argv: [program, ...args], env }, metrics) {
    this.metrics = metrics;
    this.log = "";
    // A process group of its own lets one signal reach its engine and its loaders too.
    this.child = spawn(program, args, { env, detached: true, stdio: ["ignore", "ignore", "pipe"] });
    this.child.stderr.on("data", (text) => (this.log = (this.log + text).slice(-4000)));
    this.closed = new Promise((resolve) => this.child.on("close", resolve));
    alive.add(this);
  }

  get ended() {
    return this.child.exitCode !== null || this.child.signalCode !== null;
  }

  signal(name) {
    if (!this.ended) process.kill(-this.child.pid, name);
  }

  steps() {
    const lines = existsSync(this.metrics) ? readFileSync(this.metrics, "utf8").split("\n").slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line));
  }

  /** Runs until it has taken `least` whole steps in a row, over `seconds` or more, and gives their lines. */
  async turn(least, seconds) {
    const before = this.steps().length;
    const resumed = performance.now();
    this.signal("SIGCONT");
    for (;;) {
      await sleep(POLL_MILLISECONDS);
      if (this.ended) throw new Error(`${this.child.spawnargs.join(" ")} ended early:\n${this.log}`);
      const steps = this.steps().slice(before);
      // A line can be stamped before a pause and written after it. It then seems older than the turn.
      while (steps.length > 0 && steps.at(-1).seconds - steps[0].seconds > (performance.now() - resumed) / 1000)
        steps.shift();
      if (steps.length <= least || steps.at(-1).seconds - steps[0].seconds < seconds) continue;
      this.signal("SIGSTOP");
      return steps;
    }
  }

  get peakBytes() {
    return peakBytes(this.child.pid);
  }

  async end() {
    this.signal("SIGKILL");
    alive.delete(this);
    await this.closed;
  }
}
