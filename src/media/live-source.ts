/** What names a camera or a network stream, and how ffmpeg is told to open it. */
import { UsageError } from "../base/errors.js";
import { shownAddress } from "../system/address.js";
import type { Decoding, Ffmpeg } from "./ffmpeg.js";

export interface LiveSource {
  /** Safe to show. */
  readonly name: string;
  /** ffmpeg's flags for a camera; or a stream's whole address, which is never shown. */
  readonly input: readonly string[] | string;
}

const SCHEMES = ["rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "udp", "tcp", "rtp"];
/** Without `file`, a server's playlist cannot make ffmpeg read this machine's files. */
const PROTOCOLS = [...SCHEMES, "tls", "crypto", "httpproxy"].join();

function cameraInput(device: string, platform: string): string[] {
  if (platform === "darwin") return ["-f", "avfoundation", "-framerate", "30", "-i", `${device}:none`];
  if (platform === "win32") return ["-f", "dshow", "-i", `video=${device}`];
  return ["-f", "v4l2", "-i", /^\d+$/.test(device) ? `/dev/video${device}` : device];
}

/** Nothing for what is neither a URL nor a camera. */
export function liveSource(given: string, platform: string = process.platform): LiveSource | undefined {
  const name = shownAddress(given);
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(given)?.[1]!.toLowerCase();
  if (scheme === undefined) {
    const device = /^(?:camera:|(?=\/dev\/(?:video\d|v4l\/)))(.+)$/.exec(given)?.[1];
    return device === undefined ? undefined : { name, input: cameraInput(device, platform) };
  }
  if (!SCHEMES.includes(scheme))
    throw new UsageError(`cannot read ${name}`, `A stream's address starts with one of ${SCHEMES.join(", ")}.`);
  if (/\p{Cc}/u.test(given)) throw new UsageError(`the address ${name} holds a line break or a control character`);
  return { name, input: scheme + given.slice(scheme.length) };
}

/** Any user of the machine can read a program's arguments, so an address goes to ffmpeg in a script, through a pipe. */
export function openingOf({ input }: LiveSource, ffmpeg: Ffmpeg): Pick<Decoding, "input" | "script" | "logLevel"> {
  if (typeof input !== "string") return { input };
  const options = Object.entries({
    protocol_whitelist: PROTOCOLS,
    // ffmpeg would study a stream for 5 s before its first frame.
    analyzeduration: "500000",
    // Over UDP, a lost packet smears the picture until the next key frame.
    ...(input.startsWith("rtsp") && { rtsp_flags: "prefer_tcp" }),
  });
  // Only at these levels does the log tell a stream's format, and a web server's headers.
  const logLevel = input.startsWith("http") ? "trace" : "debug";
  const flags = [
    // The decoder holds back a frame for each of its threads.
    ["-threads", "4"],
    // HLS comes seconds at a time, and all but a segment's last frame would be dropped.
    /\.m3u8($|\?)/i.test(input) ? ["-re"] : [],
  ].flat();
  if (!ffmpeg.hasScriptOptions)
    return { logLevel, input: [...flags, ...options.flatMap(([key, value]) => [`-${key}`, value]), "-i", input] };
  const script = [`file '${input.replaceAll("'", "'\\''")}'`, ...options.map((pair) => `option ${pair.join(" ")}`)];
  const concat = ["-f", "concat", "-safe", "0", "-auto_convert", "0", "-analyzeduration", "1"];
  return {
    logLevel,
    script: `${script.join("\n")}\n`,
    input: [...flags, ...concat, "-protocol_whitelist", "pipe", "-i", "pipe:0"],
  };
}
