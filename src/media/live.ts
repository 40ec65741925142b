/** Reads a camera or a network stream, and opens it again whenever it stops. */
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../base/errors.js";
import { decode, type Ffmpeg, type TimedFrame } from "./ffmpeg.js";
import { openingOf, type LiveSource } from "./live-source.js";
import { damaged, RecordingLog } from "./video.js";

/** A live source has stopped, has failed again for a new cause, or is back. */
export interface Outage extends Required<Pick<TimedFrame, "time" | "arrival">> {
  readonly event: "offline" | "online";
  /** Of going offline. */
  readonly cause?: string;
}

/** In seconds. A stream whose times run this far ahead of the clock in one step has started them again. */
const LONGEST_LEAP = 10;

/** In milliseconds. A first frame waits for a key frame, which some cameras send only every ten seconds. */
export const PATIENCE = { firstFrame: 20_000, nextFrame: 10_000, firstPause: 250, longestPause: 5000 };

/** ffmpeg's log quotes addresses, whole and in parts, so only these words of ours are passed on. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/Unauthorized|Forbidden/i, "the server refused the user name or password"],
  [/404 (Stream )?Not Found/i, "the server has no such stream"],
  [/Server returned|method \w+ failed/, "the server answered with an error"],
  [/Connection refused/i, "the connection was refused"],
  [/timed out/i, "the connection timed out"],
  [/Failed to resolve/i, "its host's name is not known"],
  [/No route to host|unreachable/i, "its host cannot be reached"],
  [/Connection reset|ends prematurely|End of file/i, "the connection was closed"],
  [/No such (file|device)/i, "there is no such device"],
  [/Permission denied/i, "permission was denied"],
  [/busy|already in use/i, "it is in use by another program"],
  [/Protocol not found|Unknown input format/i, "this ffmpeg was built without support for it"],
  [/matches no streams|Invalid data found/i, "what it sends is not video"],
];

/** One opening of a source, and what ffmpeg's log has told of it. */
class Connection {
  readonly log = new RecordingLog();
  cause?: string;
  /** The headers of a web server's last answer. */
  private headers = new Map<string, string>();
  private hasDuration = false;
  private hasStarted = false;

  constructor(private readonly source: LiveSource) {}

  /** A camera that gives one picture a request. */
  get isSnapshot(): boolean {
    return /^(image2|\w+_pipe)$/.test(this.log.format) && /^image\//i.test(this.headers.get("content-type") ?? "");
  }

  /** A file on a web server: it waits for us, and it ends. A live playlist has a length too, but no duration. */
  get isRecording(): boolean {
    if (this.headers.size === 0 || this.isSnapshot || this.log.format === "mpjpeg") return false;
    const hasLength = this.headers.has("content-length") && !["hls", "dash"].includes(this.log.format);
    return this.hasDuration || hasLength;
  }

  private readonly onLog = (level: string, text: string): void => {
    this.log.add(level, text);
    if (["warning", "error", "fatal"].includes(level)) this.cause ??= CAUSES.find(([sign]) => sign.test(text))?.[1];
    if ((this.hasStarted ||= text.startsWith("Input #0"))) return;
    if (text.startsWith("header='HTTP/")) this.headers = new Map([["status", text]]);
    const [, header, value] = /^header='([\w-]+): *(.*)'/.exec(text) ?? [];
    if (header) this.headers.set(header.toLowerCase(), value!);
    if (/^format: start_time: \S+ duration: [0.]*[1-9]/.test(text)) this.hasDuration = true;
  };

  /** A pulled cable closes nothing, so silence ends the connection too. */
  async *read(ffmpeg: Ffmpeg, signal: AbortSignal, patience: typeof PATIENCE): AsyncGenerator<TimedFrame> {
    const hangUp = new AbortController();
    const stop = () => hangUp.abort();
    const watch = (limit: number) =>
      setTimeout(() => {
        this.cause = this.log.complaint = `it sent no frame for ${limit / 1000} s`;
        stop();
      }, limit);
    signal.addEventListener("abort", stop);
    let timer = watch(patience.firstFrame);
    const decoding = { ...openingOf(this.source, ffmpeg), name: this.source.name, isLive: true, onLog: this.onLog };
    try {
      for await (const frame of decode(ffmpeg, { ...decoding, signal: hangUp.signal })) {
        clearTimeout(timer);
        // What was wrong before a good frame did not end the stream.
        if (!this.isRecording) this.cause = undefined;
        yield frame;
        timer = watch(patience.nextFrame);
      }
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
    }
  }
}

const inMicroseconds = (seconds: number) => Math.round(1e6 * seconds) / 1e6;

/**
 * Frames and outages until `signal`, numbered and timed on across reconnections. A source that gives no frame at the
 * first try is an error, since a wrong address must not pass for a quiet sky.
 */
export async function* decodeLive(
  ffmpeg: Ffmpeg,
  source: LiveSource,
  signal: AbortSignal,
  patience = PATIENCE,
): AsyncGenerator<TimedFrame | Outage> {
  const { name } = source;
  let [index, time, pause] = [0, 0, patience.firstPause];
  let lastArrival: number | undefined;
  let offline: string | undefined;
  const byClock = () => (lastArrival === undefined ? time : time + (performance.now() - lastArrival) / 1000);
  while (!signal.aborted) {
    const [connection, firstIndex] = [new Connection(source), index];
    let offset: number | undefined;
    for await (const frame of connection.read(ffmpeg, signal, patience)) {
      const { isUntimed } = connection.log;
      if (connection.isRecording && lastArrival === undefined) {
        index++;
        yield { ...frame, isUntimed };
        continue;
      }
      // A stream's times start again with each connection, and when a camera restarts within one.
      const stated = frame.time + (offset ?? NaN);
      if (isUntimed || !(stated >= time && stated < byClock() + LONGEST_LEAP)) offset = byClock() - frame.time;
      [time, lastArrival, pause] = [frame.time + offset!, performance.now(), patience.firstPause];
      const moment = { time: inMicroseconds(time), arrival: Date.now() };
      if (offline !== undefined) yield { event: "online", ...moment };
      offline = undefined;
      yield { pixels: frame.pixels, index: index++, ...moment };
    }
    if (signal.aborted) return;
    const gaveFrames = index > firstIndex;
    const cause = connection.cause ?? (gaveFrames ? "the stream ended" : "ffmpeg got no frame from it");
    if (index === 0) {
      const hint = name.endsWith("://***") ? "In a password, write / as %2F, ? as %3F and # as %23." : undefined;
      throw new UserError(`cannot open ${name}: ${cause}`, hint);
    }
    if (lastArrival === undefined) {
      if (connection.log.complaint === undefined) return;
      throw damaged(name, index, connection.cause ?? "ffmpeg could not decode all of it");
    }
    if (cause !== offline && !(gaveFrames && connection.isSnapshot))
      yield { event: "offline", cause: (offline = cause), time: inMicroseconds(byClock()), arrival: Date.now() };
    await sleep(pause, undefined, { signal }).catch(() => undefined);
    pause = Math.min(2 * pause, patience.longestPause);
  }
}
