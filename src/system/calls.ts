/** Calls into another thread or process. It answers them one at a time, in order. */
import { parentPort, Worker } from "node:worker_threads";
import { createBirpc, type BirpcReturn } from "birpc";
import { DivergedError, UserError } from "../base/errors.js";
import { packagePath } from "./paths.js";

/** birpc's message, of which only its type and a reply's result and error matter here. */
interface Message {
  /** A question or a reply. */
  readonly t: "q" | "s";
  readonly r?: unknown;
  readonly e?: unknown;
  /** An error loses its class on the way, so a `UserError` travels as its fields. */
  readonly fault?: Pick<UserError, "message" | "hint"> & { readonly diverged: boolean };
}

interface Channel {
  readonly post: (message: Message) => unknown;
  readonly on: (receive: (message: Message) => unknown) => unknown;
}

function link<Far extends object>(functions: object, { post, on }: Channel) {
  return createBirpc<Far, object>(functions, {
    post,
    on: (receive) => void on(receive),
    timeout: -1,
    serialize: ({ e, ...rest }: Message): Message =>
      e instanceof UserError
        ? { ...rest, fault: { message: e.message, hint: e.hint, diverged: e instanceof DivergedError } }
        : { ...rest, e },
    deserialize: ({ fault, ...rest }: Message) =>
      fault ? { ...rest, e: new (fault.diverged ? DivergedError : UserError)(fault.message, fault.hint) } : rest,
  });
}

/** The near end. After `end`, every call fails with the first reason given, those under way too. */
export function connect<Far extends object>(channel: Channel, functions: object = {}) {
  let ending: Error | undefined;
  const post = (message: Message) => (ending && message.t === "q" ? Promise.reject(ending) : channel.post(message));
  const calls = link<Far>(functions, { ...channel, post });
  const end = (reason: Error) => {
    ending ??= reason;
    void calls.$rejectPendingCalls(({ reject }) => reject(ending));
  };
  return { calls, end };
}

/** Each piece of work given to the result starts when the one before has ended, well or badly. */
export function oneAtATime() {
  let last: Promise<unknown> = Promise.resolve();
  return <Result>(work: () => Result | Promise<Result>): Promise<Result> => {
    const result = last.then(work);
    last = result.catch(() => {});
    return result;
  };
}

/** The far end. A call waits until the reply before it has been posted, and is dropped once `closed`. */
export function serve<Near extends object>(functions: object, { post, on }: Channel, closed?: AbortSignal) {
  const inTurn = oneAtATime();
  const admit = (receive: (message: Message) => unknown) => (message: Message) =>
    message.t === "q" ? inTurn(() => closed?.aborted || receive(message)) : receive(message);
  return link<Near>(functions, { post, on: (receive) => on(admit(receive)) });
}

/** Runs a module of `src/` that calls `serveThread`, and may call `functions`. While open, it keeps the process alive. */
export function openThread<Far extends object>(module: string, workerData: unknown, functions?: object) {
  // The parent's flags are not passed on: some, such as --input-type, stop a worker from starting.
  const worker = new Worker(packagePath("dist/src", module), { workerData, execArgv: [] });
  const { calls, end } = connect<Far>(
    {
      post: (message) => worker.postMessage(message),
      on: (receive) => worker.on("message", receive),
    },
    functions,
  );
  worker.on("error", end);
  const exited = new Promise((done) => worker.once("exit", done)).then(() => end(new Error(`${module} ended early`)));
  /** The thread ends by itself: terminating it in the middle of a native decode can abort the process. */
  const close = (reason = new Error(`${module} is closed`)) => {
    end(reason);
    worker.postMessage("close");
    return exited;
  };
  return { calls, close };
}

/**
 * `arraysOf` names the arrays of a result that are moved, not copied. `signal` tells that the thread is closed, and
 * `caller` has the functions that it was opened with.
 */
export function serveThread<Calls extends Record<string, (...args: never[]) => unknown>, Near extends object = object>(
  functions: Calls,
  arraysOf?: (result: NonNullable<Awaited<ReturnType<Calls[keyof Calls]>>>) => ArrayBufferView[],
): { signal: AbortSignal; caller: BirpcReturn<Near, object> } {
  const [port, closing] = [parentPort!, new AbortController()];
  const post = (message: Message) => {
    const moved = message.r && arraysOf ? arraysOf(message.r as never) : [];
    const buffers = moved.map(({ buffer }) => buffer as ArrayBuffer);
    port.postMessage(message, buffers);
  };
  port.on("message", (message) => {
    if (message !== "close") return;
    closing.abort();
    port.close();
  });
  const caller = serve<Near>(functions, { post, on: (receive) => port.on("message", receive) }, closing.signal);
  return { signal: closing.signal, caller };
}
