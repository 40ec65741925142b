/** The thread behind `feed`. It sends a frame for each request, and an empty message at the end. */
import { once } from "node:events";
import { parentPort, workerData } from "node:worker_threads";
import { UserError } from "../base/errors.js";
import type { FeedJob, FeedReply, FeedRequest } from "./feed.js";
import type { TimedFrame } from "./ffmpeg.js";
import { decodeLive } from "./live.js";
import { decodeFile } from "./video.js";

const port = parentPort!;
const { ffmpeg, source } = workerData as FeedJob;
const stopping = new AbortController();
const { signal } = stopping;
const send = (reply?: FeedReply, transfer: ArrayBuffer[] = []) => port.postMessage(reply, transfer);

let wanted = 0;
let held: TimedFrame | undefined;

function offer(): void {
  if (!held || wanted === 0) return;
  send({ frame: held }, [held.pixels.data.buffer as ArrayBuffer]);
  [held, wanted] = [undefined, wanted - 1];
}

async function untilTaken(): Promise<void> {
  while (held && !signal.aborted) await once(port, "message");
}

port.on("message", (request: FeedRequest) => {
  if (request === "stop") return stopping.abort();
  wanted++;
  offer();
});

try {
  const frames =
    typeof source === "string"
      ? decodeFile(ffmpeg, source, signal)
      : decodeLive(ffmpeg, source, signal, (note) => send({ note }));
  for await (const frame of frames) {
    if (signal.aborted) break;
    // This drops the live frame that nobody asked for in time.
    held = frame;
    offer();
    if (frame.arrival === undefined) await untilTaken();
  }
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  send({ fault: { message: error.message, hint: error.hint } });
}
send();
port.close();
