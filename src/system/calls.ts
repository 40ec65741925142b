/** Calls into another thread or process. It answers them one at a time, in order. */
import { parentPort, Worker } from "node:worker_threads";
import { createBirpc } from "birpc";
import { UserError } from "../base/errors.js";
import { packagePath } from "./paths.js";

/** birpc's message, of which only a reply's result and error matter here. */
interface Message {
  readonly r?: unknown;
  readonly e?: unknown;
  /** An error loses its class on the way, so a `UserError` travels as its fields. */
  readonly fault?: Pick<UserError, "message" | "hint">;
}

interface Channel {
  post(message: Message): unknown;
  on(receive: (message: Message) => unknown): unknown;
}

function link<Far extends object>(functions: object, { post, on }: Channel) {
  return createBirpc<Far, object>(functions, {
    post,
    on: (receive) => void on(receive),
    timeout: -1,
    serialize: ({ e, ...rest }: Message): Message =>
      e instanceof UserError ? { ...rest, fault: { message: e.message, hint: e.hint } } : { ...rest, e },
    deserialize: ({ fault, ...rest }: Message) =>
      fault ? { ...rest, e: new UserError(fault.message, fault.hint) } : rest,
  });
}

/** The near end. After `end`, every call fails with the first reason given, those under way too. */
export function connect<Far extends object>(channel: Channel) {
  let ending: Error | undefined;
  const post = (message: Message) => (ending ? Promise.reject(ending) : channel.post(message));
  const calls = link<Far>({}, { ...channel, post });
  const end = (reason: Error) => {
    ending ??= reason;
    calls.$rejectPendingCalls(({ reject }) => reject(ending));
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
export function serve(functions: object, { post, on }: Channel, closed?: AbortSignal): void {
  const inTurn = oneAtATime();
  link(functions, { post, on: (receive) => on((message) => inTurn(() => closed?.aborted || receive(message))) });
}

/** Runs a module of `src/` that calls `serveThread`. Until it is closed, it keeps the process alive. */
export function openThread<Far extends object>(module: string, workerData: unknown) {
  // The parent's flags are not passed on: some, such as --input-type, stop a worker from starting.
  const worker = new Worker(packagePath("dist/src", module), { workerData, execArgv: [] });
  const { calls, end } = connect<Far>({
    post: (message) => worker.postMessage(message),
    on: (receive) => worker.on("message", receive),
  });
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

/** `arraysOf` names the arrays of a result that are moved, not copied. The signal tells that the thread is closed. */
export function serveThread<Result>(
  functions: Record<string, (...args: never[]) => Promise<Result>>,
  arraysOf: (result: NonNullable<Result>) => ArrayBufferView[],
): AbortSignal {
  const [port, closing] = [parentPort!, new AbortController()];
  const post = (message: Message) => {
    const moved = message.r ? arraysOf(message.r as NonNullable<Result>) : [];
    const buffers = moved.map(({ buffer }) => buffer as ArrayBuffer);
    port.postMessage(message, buffers);
  };
  port.on("message", (message) => {
    if (message !== "close") return;
    closing.abort();
    port.close();
  });
  serve(functions, { post, on: (receive) => port.on("message", receive) }, closing.signal);
  return closing.signal;
}
