// Frames a second from decoded pixels to boxes, on one whole frame of the model's size. The frame is synthetic noise.
// Usage: node bench/frame-rate.js RUN WxH [SECONDS]
import { Random } from "../dist/src/base/random.js";
import { loadDetector } from "../dist/src/index.js";

const [run, sides, seconds = 3] = process.argv.slice(2);
const [width, height] = sides.split("x").map(Number);
const detector = await loadDetector(run, { size: { width, height } });
const random = new Random(0, "frame");
const data = new Uint8Array(width * height * detector.channels).map(() => 80 + random.below(8));
const frame = { width, height, channels: detector.channels, data };

async function rateOver(length) {
  const began = performance.now();
  let frames = 0;
  for (; performance.now() - began < 1000 * length; frames++) await detector.detect(frame);
  return (1000 * frames) / (performance.now() - began);
}

// Just after loading, V8 is still compiling and collecting on the same cores.
await rateOver(1);
console.log(`${run} at ${sides}: ${(await rateOver(seconds)).toPrecision(3)} frames a second`);
await detector.close();
