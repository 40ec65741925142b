// Frames a second from decoded pixels to boxes, on one whole frame of the model's size. The frame is synthetic noise.
// Usage: node bench/frame-rate.js RUN WxH [FRAMES]
import { Random } from "../dist/src/base/random.js";
import { loadDetector } from "../dist/src/index.js";

const [run, sides, count = 20] = process.argv.slice(2);
const [width, height] = sides.split("x").map(Number);
const detector = await loadDetector(run, { size: { width, height } });
const random = new Random(0, "frame");
const data = new Uint8Array(width * height * detector.channels).map(() => 80 + random.below(8));
const frame = { width, height, channels: detector.channels, data };

await detector.detect(frame);
const began = performance.now();
for (let index = 0; index < count; index++) await detector.detect(frame);
console.log(`${run} at ${sides}: ${((1000 * count) / (performance.now() - began)).toPrecision(3)} frames a second`);
await detector.close();
