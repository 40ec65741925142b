import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** npx passes Ctrl-C on to a child that the terminal has already sent it to. */
const ECHO_MS = 1000;

/** The first Ctrl-C aborts `signal`, with an exit status as its reason, and a later one ends the process. */
export function catchInterruption(): { signal: AbortSignal; release: () => void } {
  const controller = new AbortController();
  let interruptedAt = Infinity;
  const interrupt = (name: (typeof SIGNALS)[number]) => {
    const status = 128 + constants.signals[name];
    if (performance.now() - interruptedAt > ECHO_MS) process.exit(status);
    interruptedAt = Math.min(interruptedAt, performance.now());
    controller.abort(status);
  };
  for (const name of SIGNALS) process.on(name, interrupt);
  return { signal: controller.signal, release: () => SIGNALS.forEach((name) => process.off(name, interrupt)) };
}
