/** From a video file to boxes, as whole processes: `suavc detect` with each way to draw, and Ultralytics. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { median, SIZE } from "./bench.js";

export const VIDEOS = {
  "1920x1080": { width: 1920, height: 1080, frames: 600 },
  "320x256": { ...SIZE, frames: 9000 },
};
export const PEERS = ["pt", "onnx"];
/** Neither side is timed until it has given frames for so many seconds. */
const WARM_UP = 1;
const LEAST_FRAMES = 8;

/** `clip` side by side with itself, at its own scale, and looped. */
export function makeVideo(bench, clip, { width, height, frames }, path) {
  const stack = (kind, count) => (count > 1 ? [`split=${count}`, `${kind}=${count}`] : []);
  const [across, down] = [Math.ceil(width / SIZE.width), Math.ceil(height / SIZE.height)];
  const filters = [`crop=${SIZE.width}:${SIZE.height}`, stack("hstack", across), stack("vstack", down)];
  const args = [
    ["-v", "error", "-stream_loop", "-1", "-i", clip, "-frames:v", `${frames}`],
    ["-filter_complex", [...filters.flat(), `crop=${width}:${height}:0:0`].join(), "-preset", "veryfast", "-y", path],
  ];
  bench.run({ argv: ["ffmpeg", ...args.flat()], env: bench.env });
  return path;
}

/** Ends the process once it has been timed for `seconds`. */
async function turn({ argv: [program, ...args], env }, seconds) {
  const began = performance.now();
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "pipe"] });
  let [log, first] = [""];
  child.stderr.on("data", (text) => (log += text));
  const [times, closed] = [[], once(child, "close")];
  for await (const line of createInterface(child.stdout)) {
    if (!line.startsWith("{")) continue;
    const now = (performance.now() - began) / 1000;
    if (now > (first ??= now) + WARM_UP) times.push(now);
    if (times.length > LEAST_FRAMES && now - times[0] >= seconds) break;
  }
  child.stdout.resume();
  child.kill("SIGTERM");
  await closed;
  if (times.length <= LEAST_FRAMES) throw new Error(`${[program, ...args].join(" ")} ended early:\n${log}`);
  return { first, rate: (times.length - 1) / (times.at(-1) - times[0]) };
}

export async function watch(bench) {
  const { run } = bench.results["accuracy/scout"] ?? {};
  if (!run) throw new Error("run `scout` first");
  for (const [name, size] of Object.entries(VIDEOS)) {
    const folder = bench.emptyFolder("watch", name);
    const at = (file) => bench.path("watch", name, file);
    const video = makeVideo(bench, bench.clip, size, at("video.mp4"));
    const peer = (action, ...rest) => bench.python("predict.py", action, folder, size.width, size.height, ...rest);
    bench.run(peer("prepare"));
    const sides = {
      ours: bench.suavc("detect", run, video),
      video: bench.suavc("detect", run, video, "--video", at("drawn.mp4")),
      pictures: bench.suavc("detect", run, video, "--pictures", at("pictures")),
      ...Object.fromEntries(PEERS.map((kind) => [kind, peer(kind, video)])),
    };
    const result = {};
    if (size.width > SIZE.width) {
      // A loss past the target belongs in the table, so none is refused.
      const flags = ["--size", name, "--int8", "--data", bench.data, "--max-loss", 100];
      const { before, after } = bench.json("export", run, "-o", at("int8.onnx"), ...flags).quantization;
      result.ap50 = { fp32: before.ap50, int8: after.ap50 };
      sides.int8 = bench.suavc("detect", at("int8.onnx"), video);
      sides.tiled = bench.suavc("detect", bench.path("trained-scout", "model.onnx"), video);
    }
    for (let round = 0; round < bench.options.repeats; round++) {
      for (const [side, call] of Object.entries(sides)) {
        const { first, rate } = await turn(call, bench.options.seconds);
        const { rates, starts } = (result[side] ??= { rates: [], starts: [] });
        rates.push(rate);
        starts.push(first);
      }
    }
    const faster = PEERS.toSorted((a, b) => median(result[b].rates) - median(result[a].rates))[0];
    bench.record(`watch/${name}`, { ...result, faster });
    bench.emptyFolder("watch", name);
  }
}
