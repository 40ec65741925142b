/**
 * The engine's process. It is apart from the command's because TensorFlow must start with its own
 * libraries preloaded, both engines block the event loop, and a native crash needs a witness.
 */
import { messageOf } from "../../base/errors.js";
import type { Reply, Request, Results, Runner } from "../protocol.js";
import { openOnnx } from "./onnx.js";
import { collectGarbage, StateTransfer } from "./state-transfer.js";
import { openTfjs } from "./tfjs.js";

let runner: Runner | undefined;
const transfer = new StateTransfer();

async function serve(request: Request): Promise<Results[keyof Results]> {
  if (request.kind === "open") {
    const { lowered, device } = request;
    runner = await (lowered.engine === "tfjs" ? openTfjs(lowered, device) : openOnnx(lowered, device));
    return runner.description;
  }
  if (!runner) throw new Error("the engine is not open");
  if (request.kind === "run") return runner.run(request.program, request.feeds);
  if (request.kind === "read") return transfer.give(runner, request);
  transfer.take(runner, request);
}

async function answer(request: Request): Promise<void> {
  const reply: Reply = await serve(request).then(
    (result) => ({ result }),
    (error: unknown) => ({ failure: messageOf(error) }),
  );
  // Flushed before the next request blocks this thread, or the session would wait a whole step.
  await new Promise((sent) => process.send?.(reply, sent));
  if (transfer.isIdle) collectGarbage();
}

let queue = Promise.resolve();
process.on("message", (request: Request) => {
  queue = queue.then(() => answer(request));
});
// Ctrl-C reaches the whole process group, and the command still needs the weights to save them.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
