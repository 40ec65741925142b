/** Reads a camera or a network stream, and opens it again whenever it stops. */
import { setTimeout as sleep } from "node:timers/promises";
import { UsageError, UserError } from "../base/errors.js";
import { shownAddress } from "../system/address.js";
import { decode, type Ffmpeg, type TimedFrame } from "./ffmpeg.js";
import { complaintIn, damaged } from "./video.js";

export interface LiveSource {
  /** Safe to show. */
  readonly name: string;
  /** ffmpeg's flags, the last of which is the whole address. Never shown. */
  readonly input: readonly string[];
}

const SCHEMES = ["rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "udp", "tcp", "rtp"];
/** Without `file`, a server's playlist cannot make ffmpeg read this machine's files. */
const PROTOCOLS = [...SCHEMES, "tls", "crypto", "httpproxy"].join();
/** ffmpeg would study a stream for 5 s before its first frame, and hold back a frame for each of its threads. */
const PROMPTLY = ["-analyzeduration", "500000", "-threads", "4"];
/** Formats that carry no times, for which ffmpeg makes up 25 frames a second. */
const UNTIMED = /^(mpjpeg|mjpeg|h264|hevc|\w+_pipe)$/;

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

function cameraInput(device: string, platform: NodeJS.Platform): string[] {
  if (platform === "darwin") return ["-f", "avfoundation", "-framerate", "30", "-i", `${device}:none`];
  if (platform === "win32") return ["-f", "dshow", "-i", `video=${device}`];
  return ["-f", "v4l2", "-i", /^\d+$/.test(device) ? `/dev/video${device}` : device];
}

/** Nothing for what is neither a URL nor a camera. */
export function liveSource(given: string, platform = process.platform): LiveSource | undefined {
  const name = shownAddress(given);
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(given)?.[1]!.toLowerCase();
  if (scheme === undefined) {
    const device = /^(?:camera:|(?=\/dev\/(?:video\d|v4l\/)))(.+)$/.exec(given)?.[1];
    return device === undefined ? undefined : { name, input: cameraInput(device, platform) };
  }
  if (!SCHEMES.includes(scheme))
    throw new UsageError(`cannot read ${name}`, `A stream's address starts with one of ${SCHEMES.join(", ")}.`);
  const input = [
    ["-protocol_whitelist", PROTOCOLS, ...PROMPTLY],
    // Over UDP, a lost packet smears the picture until the next key frame.
    scheme.startsWith("rtsp") ? ["-rtsp_flags", "prefer_tcp"] : [],
    // HLS comes seconds at a time, and all but a segment's last frame would be dropped.
    /\.m3u8($|\?)/i.test(given) ? ["-re"] : [],
    ["-i", scheme + given.slice(scheme.length)],
  ];
  return { name, input: input.flat() };
}

/** One opening of a source, and what ffmpeg's log has told of it. */
class Connection {
  frames = 0;
  /** A file on a web server: it waits for us, and it ends. */
  isRecording = false;
  hasTimes = true;
  hasComplained = false;
  cause?: string;

  constructor(private readonly source: LiveSource) {}

  private readonly onLog = (level: string, text: string): void => {
    if (level === "info") {
      if (UNTIMED.test(/^Input #0, (\w+), from/.exec(text)?.[1] ?? "")) this.hasTimes = false;
      if (/^ +Duration: [0:.]*[1-9]/.test(text)) this.isRecording = this.source.input.at(-1)!.startsWith("http");
    } else {
      this.hasComplained ||= complaintIn(level, text) !== undefined;
      this.cause ??= CAUSES.find(([sign]) => sign.test(text))?.[1];
    }
  };

  /** A pulled cable closes nothing, so silence ends the connection too. */
  async *read(ffmpeg: Ffmpeg, signal: AbortSignal, patience: typeof PATIENCE): AsyncGenerator<TimedFrame> {
    const hangUp = new AbortController();
    const stop = () => hangUp.abort();
    const watch = (limit: number) =>
      setTimeout(() => {
        [this.cause, this.hasComplained] = [`it sent no frame for ${limit / 1000} s`, true];
        stop();
      }, limit);
    signal.addEventListener("abort", stop);
    let timer = watch(patience.firstFrame);
    try {
      for await (const frame of decode(ffmpeg, { ...this.source, onLog: this.onLog, signal: hangUp.signal })) {
        clearTimeout(timer);
        // What was wrong before a good frame did not end the stream.
        if (!this.isRecording) this.cause = undefined;
        this.frames++;
        yield frame;
        timer = watch(patience.nextFrame);
      }
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
    }
  }
}

/**
 * Frames until `signal`, numbered and timed on across reconnections. A source that gives no frame at the first try is
 * an error, since a wrong address must not pass for a quiet sky.
 */
export async function* decodeLive(
  ffmpeg: Ffmpeg,
  source: LiveSource,
  signal: AbortSignal,
  log: (line: string) => void,
  patience = PATIENCE,
): AsyncGenerator<TimedFrame> {
  const { name } = source;
  let [index, time, pause] = [0, 0, patience.firstPause];
  let lastArrival: number | undefined;
  while (!signal.aborted) {
    const connection = new Connection(source);
    let offset: number | undefined;
    for await (const frame of connection.read(ffmpeg, signal, patience)) {
      if (connection.isRecording && index === frame.index) {
        if (index++ === 0) log(`${name} is a recording, so every frame is searched`);
        yield frame;
        continue;
      }
      if (offset === undefined && index > 0) log(`${name} is back`);
      const now = performance.now() / 1000;
      const byClock = time + now - (lastArrival ?? now);
      // A stream's times start again with each connection, and when a camera restarts within one.
      if (offset === undefined || !connection.hasTimes || frame.time + offset < time) offset = byClock - frame.time;
      [time, lastArrival, pause] = [frame.time + offset, now, patience.firstPause];
      yield { pixels: frame.pixels, index: index++, time: Math.round(1e6 * time) / 1e6, arrival: Date.now() };
    }
    if (signal.aborted) return;
    const { cause, frames, hasComplained, isRecording } = connection;
    if (index === 0) {
      const hint = name.endsWith("/***") ? "In a password, write / as %2F, ? as %3F and # as %23." : undefined;
      throw new UserError(`cannot open ${name}: ${cause ?? "ffmpeg got no frame from it"}`, hint);
    }
    if (isRecording && lastArrival === undefined) {
      if (hasComplained) throw damaged(name, index, cause ?? "ffmpeg could not decode all of it");
      return;
    }
    if (frames > 0) log(`warning: ${name} stopped: ${cause ?? "the stream ended"}; reconnecting until it is back`);
    await sleep(pause, undefined, { signal }).catch(() => undefined);
    pause = Math.min(2 * pause, patience.longestPause);
  }
}
