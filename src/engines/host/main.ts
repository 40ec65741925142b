/**
 * The engine's process. It is apart from the command's because TensorFlow must start with its own
 * libraries preloaded, both engines block the event loop, and a native crash needs a witness.
 */
import { serve } from "../../system/calls.js";
import type { EngineCalls, Runner } from "../protocol.js";
import { openOnnx } from "./onnx.js";
import { collectGarbage, StateTransfer } from "./state-transfer.js";
import { openTfjs } from "./tfjs.js";

/** Every session opens it first. */
let runner: Runner;
const transfer = new StateTransfer();

const calls: EngineCalls = {
  async open(lowered, device) {
    runner = await (lowered.engine === "tfjs" ? openTfjs(lowered, device) : openOnnx(lowered, device));
    return runner.description;
  },
  run: (program, feeds) => runner.run(program, feeds),
  read: (first) => transfer.give(runner, first),
  write: (piece, last, lengths) => transfer.take(runner, piece, last, lengths),
};

serve(calls, {
  on: (receive) => process.on("message", receive),
  async post(reply) {
    // Flushed before the next call blocks this thread, or the session would wait a whole step.
    await new Promise((sent) => process.send?.(reply, sent));
    if (transfer.isIdle) collectGarbage();
  },
});
// Ctrl-C reaches the whole process group, and the command still needs the weights to save them.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
