// What a frame costs outside the network: scaling, tiling, reading and merging. A stand-in for a 320x256 model answers
// at once with 100 boxes a tile. Frames are synthetic noise.
// Usage: node bench/search-overhead.js [FRAMES]
import { Random } from "../dist/src/base/random.js";
import { DEFAULT_SCALING } from "../dist/src/vision/scaling.js";
import { searchFrame } from "../dist/src/vision/search.js";

const frames = Number(process.argv[2] ?? 200);
const random = new Random(0, "overhead");
const corners = Array.from({ length: 100 }, () => [random.below(300), random.below(240)]);
const outputs = {
  boxes: { shape: [1, 100, 4], data: Float32Array.from(corners.flatMap(([x, y]) => [x, y, x + 18, y + 12])) },
  scores: { shape: [1, 100], data: Float32Array.from(corners, (_, rank) => 1 / (rank + 1)) },
  labels: { shape: [1, 100], data: new Int32Array(100) },
};
const size = { width: 320, height: 256 };
const model = {
  size,
  channels: 1,
  batch: 1,
  past: [],
  scaling: DEFAULT_SCALING,
  nmsIou: 0.3,
  run: async () => outputs,
};

for (const { width, height } of [size, { width: 1920, height: 1080 }]) {
  for (const Levels of [Uint8Array, Uint16Array]) {
    const frame = { width, height, channels: 1, data: new Levels(width * height).map(() => 80 + random.below(8)) };
    // Until the JavaScript engine has optimised it.
    for (let index = 0; index < frames; index++) await searchFrame(model, frame);
    const began = process.cpuUsage();
    for (let index = 0; index < frames; index++) await searchFrame(model, frame);
    const { user, system } = process.cpuUsage(began);
    const milliseconds = (user + system) / 1000 / frames;
    console.log(`${width}x${height}, ${8 * Levels.BYTES_PER_ELEMENT} bits: ${milliseconds.toPrecision(2)} ms of CPU`);
  }
}
