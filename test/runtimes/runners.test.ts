/** The generated module, the Python runner and the examples, each against `suavc detect`. All frames are synthetic. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import * as ort from "onnxruntime-node";
import sharp from "sharp";
import { describe, expect, test, vi } from "vitest";
import { Random } from "../../src/base/random.js";
import { buildInto } from "../../src/export/build.js";
import { exportModel } from "../../src/export/export.js";
import { ANY_BATCH } from "../../src/graph/ir/index.js";
import { compile } from "../../src/language/files.js";
import { decodeImage, listImages, readFrame } from "../../src/media/images.js";
import { packagePath } from "../../src/system/paths.js";
import { train } from "../../src/training/train.js";
import { withChannels } from "../../src/vision/frame.js";
import { DEFAULT_SCALING, scaleFrame } from "../../src/vision/scaling.js";
import { openStream } from "../../src/vision/stream.js";
import { mergeTiles, planTiles } from "../../src/vision/tiles.js";
import { copyWindow } from "../../src/vision/window.js";
import { writeWide } from "../data/thermal.js";
import {
  boxesOf,
  cornerScenes,
  evaluateModule,
  FORMAT_1,
  square,
  squareFinder,
  toJavaScript,
} from "../export/standalone/squares.js";
import { frameWith, rectangleModel } from "../support/rectangles.js";
import { jsonLines, SCOUT, TINY, workspace } from "../support/workspace.js";
import { ground, shoot, sky } from "../vision/scenes.js";
import { ONNXRUNTIME_WEB, openPage, PYTHON, runPython, serve } from "./support.js";

const RUNNER = packagePath("examples/python/suavc_runner.py");
const { at, data, suavc } = await workspace();
vi.stubEnv("SUAVC_CACHE", at("cache"));

const { run } = await train(SCOUT, { ...TINY, data, out: at("run"), steps: 150 });
// As if it had trained on both depths, so that one model serves for every frame here.
const settings = JSON.parse(readFileSync(at("run", "run.json"), "utf8"));
writeFileSync(at("run", "run.json"), JSON.stringify({ ...settings, depth: undefined }));
const options = { engine: "onnx", size: { width: 320, height: 256 }, threshold: 0.15 };
const { model } = await exportModel(run, at("model.onnx"), options);
await buildInto(at("compiled"), compile(SCOUT, TINY));
const moduleText = readFileSync(at("compiled", "detector.ts"), "utf8");

const save = ({ data, ...raw }, name) =>
  (data instanceof Uint16Array ? writeWide({ data, ...raw }, at(name)) : sharp(data, { raw }).toFile(at(name))).then(
    () => at(name),
  );
const write = (name, content) => (writeFileSync(at(name), content), at(name));

/** The data set's frames scattered over a noisy sky, whose noise keeps scores from tying. */
async function scene(width, height) {
  const random = new Random(width, "scene");
  const pixels = new Uint8Array(width * height).map(() => 90 + random.below(5));
  for (const path of await listImages(at("data", "train"))) {
    const patch = await readFrame(path, 1);
    const [x, y] = [random.below(width - 96), random.below(height - 64)];
    for (let row = 0; row < 64; row++) pixels.set(patch.data.subarray(row * 96, row * 96 + 96), (y + row) * width + x);
  }
  return { width, height, channels: 1, data: pixels };
}
const [large, medium, fitting] = [await scene(1920, 1080), await scene(640, 200), await scene(320, 256)];
const counts = Uint16Array.from(medium.data, (level, index) => (index === 5000 ? 65_535 : 7000 + 9 * level));
const colour = withChannels(large, 3).data.map((level, index) => Math.max(0, level - 6 * (index % 3)));
const pictures = [
  await save({ ...large, channels: 3, data: colour }, "1080p.png"),
  await save({ ...medium, data: counts }, "16-bit.png"),
  await save(fitting, "fitting.png"),
];
const expected = jsonLines((await suavc(["detect", model, ...pictures])).stdout).map((line) => line.detections);

function expectAlike(found, wanted, digits = { box: 2, score: 4 }) {
  expect(wanted.length).toBeGreaterThan(2);
  const near = ({ box, score, class: name }) => ({
    box: box.map((edge) => expect.closeTo(edge, digits.box)),
    score: expect.closeTo(score, digits.score),
    class: name,
  });
  // Two scores may differ by less than two runtimes do, so the order is checked apart.
  expect(found).toHaveLength(wanted.length);
  expect(found).toEqual(expect.arrayContaining(wanted.map(near)));
  expect(found).toEqual(found.toSorted((a, b) => b.score - a.score));
}

test("the module gives detect's boxes on 1080p and 16-bit frames", async () => {
  const detector = await evaluateModule(moduleText).loadDetector(ort, readFileSync(model));
  for (const [index, path] of pictures.entries()) {
    expectAlike(await detector.detect(await decodeImage(path)), expected[index]);
  }
  await detector.close();
});

async function lowered(precision) {
  const flags = precision === "int8" ? { int8: true, maxLoss: 100 } : { fp16: true };
  if (!existsSync(at(`${precision}.onnx`))) await exportModel(run, at(`${precision}.onnx`), { ...options, ...flags });
  return at(`${precision}.onnx`);
}

test.each(["fp16", "int8"])("the module and the Python runner give detect's boxes in %s", async (precision) => {
  const [file, picture] = [await lowered(precision), pictures[1]];
  const wanted = JSON.parse((await suavc(["detect", file, picture])).stdout).detections;
  const detector = await evaluateModule(moduleText).loadDetector(ort, readFileSync(file));
  expectAlike(await detector.detect(await decodeImage(picture)).finally(detector.close), wanted);
  expectAlike(JSON.parse(await runPython([RUNNER, file, picture, "--provider", "cpu"])).detections, wanted);
});

describe("the Python runner", () => {
  const onCpu = (...args) => runPython([RUNNER, ...args, "--provider", "cpu"]);
  const detect = async (...args) => jsonLines(await onCpu(...args)).map((line) => line.detections);
  const call = async (...args) => JSON.parse(await runPython([packagePath("test/runtimes/runners-cases.py"), ...args]));
  const squares = (options = {}) => write("squares.onnx", squareFinder(at(), options).file);
  const failure = (message) => ({ code: 1, stderr: expect.stringMatching(message) });

  test("gives detect's boxes on 1080p and 16-bit frames", async () => {
    const lines = jsonLines(await onCpu(model, ...pictures));
    expect(lines).toMatchObject(pictures.map((source) => ({ source, frame: 0 })));
    lines.forEach(({ detections }, index) => expectAlike(detections, expected[index]));
  });

  test.each([3, ANY_BATCH])(
    "gives one box on four tiles' corner, two for drones 2 px apart: batch %s",
    async (batch) => {
      const scenes = cornerScenes();
      const paths = await Promise.all(scenes.map((boxes, index) => save(frameWith(96, 72, boxes), `${index}.png`)));
      expect((await detect(squares({ batch }), ...paths)).map(boxesOf)).toEqual(scenes);
    },
  );

  test("gives a colour model RGB, scaled by the file's rule", async () => {
    const frame = withChannels(frameWith(40, 30, [square(9, 9)], 100), 3);
    const red = Uint16Array.from(frame.data, (level, index) => (index % 3 ? 60_000 : 7950 + level));
    const file = squares({ channels: 3, scaling: "levels(7950, 8050)" });
    expect((await detect(file, await save({ ...frame, data: red }, "red.png"))).map(boxesOf)).toEqual([[square(9, 9)]]);
  });

  test("merges random boxes exactly as suavc does", async () => {
    const random = new Random(1, "boxes");
    const cases = Array.from({ length: 40 }, (_, round) => {
      const sides = [20 + random.below(300), 20 + random.below(200), 60 + random.below(99), 60 + random.below(99)];
      const [frame, size] = [0, 2].map((first) => ({ width: sides[first], height: sides[first + 1] }));
      const tiles = planTiles(frame, size);
      const targets = Array.from({ length: 20 }, () => {
        const [x, y, side] = [random.below(frame.width), random.below(frame.height), 2 + random.below(round * 2 + 1)];
        return [x, y, x + side, y + side];
      });
      const windows = tiles.map(({ window }) => {
        const within = (edge, side) => Math.min(Math.max(edge - window[side % 2], 0), sides[2 + (side % 2)]);
        const boxes = targets.map((box) => box.map((edge, side) => within(edge + random.below(3) / 2, side)));
        return [boxes, boxes.map(() => (1 + random.below(16)) / 16), boxes.map((_, index) => index % 2)];
      });
      const found = windows.map(([boxes, scores, labels], tile) =>
        boxes.map((box, row) => ({
          box: box.map((edge, side) => edge + tiles[tile].window[side % 2]),
          score: scores[row],
          label: labels[row],
        })),
      );
      const nmsIou = round % 2 ? 0.1 : 0.5;
      return { sides, windows, nmsIou, merged: mergeTiles(frame, tiles, found, nmsIou) };
    });
    const passing = cases.map(({ merged }) => merged.filter(({ score }) => score >= 0.5));
    expect(await call("merge", write("merge.json", JSON.stringify(cases)))).toEqual(passing);
  });

  test("scales random frames exactly as suavc does", async () => {
    const rules = [DEFAULT_SCALING, { kind: "min_max", leastSpan: 5000 }, { kind: "levels", low: 7960, high: 8030 }];
    const random = new Random(1, "counts");
    const cases = Array.from({ length: 120 }, (_, round) => {
      const [width, height, step] = [1 + random.below(12), 1 + random.below(9), round % 2 ? 1 : 3];
      const [channels, scaling, isWide] = [round % 4 < 2 ? 1 : 3, rules[round % 3], round % 5 > 0];
      // The outliers fall on both sides of what counts as stuck.
      const noise = 1 + random.below(120);
      const count = () => (random.chance(0.04) ? 7000 + random.below(2000) : 7950 + random.below(noise));
      const data = (isWide ? Uint16Array : Uint8Array).from({ length: width * height * step }, count);
      const frame = withChannels({ width, height, channels: step, data }, channels);
      const levels = new Float32Array(frame.data.length);
      copyWindow(scaleFrame(frame, scaling), 0, 0, frame, levels);
      const dtype = isWide ? "uint16" : "uint8";
      return { data: [...data], shape: [height, width, step], dtype, channels, scaling, levels: [...levels] };
    });
    expect(await call("scale", write("scale.json", JSON.stringify(cases)))).toEqual(cases.map(({ levels }) => levels));
  });

  test("reads video of 8, 10 and 16 bits, refuses what it would misread, and carries on", async () => {
    const scenes = cornerScenes().slice(1, 3);
    const levels = scenes.flatMap((boxes) => [...frameWith(96, 72, boxes).data]);
    const video = (name, from, input, to) => {
      const flags = `-v error -f rawvideo -pix_fmt ${from} -s 96x72 -i - -c:v ffv1 -pix_fmt ${to}`;
      execFileSync("ffmpeg", [...flags.split(" "), at(name)], { input });
      return at(name);
    };
    const [bytes, wide] = [Uint8Array.from(levels), Uint16Array.from(levels, (level) => 7950 + level)];
    const cut = (await sharp(pictures[2]).jpeg().toBuffer()).subarray(0, 3000);
    const inputs = [
      video("twelve.mkv", "gray16le", wide, "gray12le"),
      write("cut.jpg", cut),
      write("empty.mp4", ""),
      at("absent.png"),
      video("eight.mkv", "gray", bytes, "yuv420p"),
      video("ten.mkv", "gray", bytes, "yuv420p10le"),
      video("sixteen.mkv", "gray16le", wide, "gray16le"),
    ];
    const result = await onCpu(squares(), ...inputs).catch((error) => error);
    expect(result).toMatchObject(
      failure(/twelve.mkv: .*8 bits.*cut.jpg: .*damaged.*empty.mp4: .*absent.png: there is no/s),
    );
    expect(jsonLines(result.stdout).map(({ detections }) => boxesOf(detections))).toEqual([
      ...scenes,
      ...scenes,
      ...scenes,
    ]);
  });

  test.each(["mkv", "mp4", "avi"])("gives a cut %s video's frames, and exit status 1", async (ending) => {
    const flags = "-v error -f lavfi -i testsrc=s=96x72:d=2 -c:v mjpeg -movflags +faststart";
    execFileSync("ffmpeg", [...flags.split(" "), at(`whole.${ending}`)]);
    const bytes = readFileSync(at(`whole.${ending}`));
    expect(await detect(squares(), at(`whole.${ending}`))).toHaveLength(50);
    const cut = write(`cut.${ending}`, bytes.subarray(0, 0.8 * bytes.length));
    const result = await onCpu(squares(), cut).catch((error) => error);
    expect(result).toMatchObject(failure("cut short"));
    expect(jsonLines(result.stdout).length).toBeGreaterThan(30);
  });

  test.each([
    [{ width: 320, height: 256, bits: 8 }, 1],
    [{ width: 150, height: 91, bits: 16 }, 3],
  ])("aligns and stacks a stream of %j as suavc does", async (form, channels) => {
    const past = [0.067, 0.2];
    // A pan with roll, a jump, a cut, and a drone alone in the sky; one frame is dropped.
    const poses = [0, 1.7, 3.1, 5.5, 7, 23.4, 24].map((right) => ({ right, down: right / -3, roll: right / 2000 }));
    const shots = [...poses.map((pose) => [ground(1), pose]), [ground(2)], [ground(2), poses[1]], [sky], [sky], [sky]];
    const moments = shots.map(([scene, pose], seed) => ({
      frame: withChannels(shoot(scene, pose, { ...form, noise: 2, seed, drones: [[40 + 3 * seed, 50, 3]] }), channels),
      time: (seed + Number(seed > 3)) / 30,
    }));
    const ours = [];
    const none = { shape: [1, 1], data: Float32Array.of(0) };
    const run = async ({ data }) => (ours.push(data.slice()), { boxes: none, scores: none, labels: none });
    const stream = openStream({ ...rectangleModel(form.width, form.height), channels, past, run });
    for (const { frame, time } of moments) await stream.push(frame, time);

    const cases = moments.map(({ frame, time }, index) => {
      const shape = [form.height, form.width, channels];
      return { path: write(`${index}.raw`, frame.data), dtype: `uint${form.bits}`, shape, time };
    });
    const [path] = await call("stream", squares({ past, channels }), write("stream.json", JSON.stringify(cases)));
    const theirs = new Float32Array(new Uint8Array(readFileSync(path)).buffer);
    const worst = (input, index) =>
      input.reduce((most, level, at) => Math.max(most, Math.abs(level - theirs[index * input.length + at])), 0);
    expect(Math.max(...ours.map(worst))).toBeLessThan(1e-5);
  });

  test("finds what has moved in a video's tiles", async () => {
    const frames = [30, 46, 62, 62, 62].flatMap((x) => [...frameWith(96, 72, [square(9, 9), square(x, 34)]).data]);
    const flags = "-v error -f rawvideo -pix_fmt gray -s 96x72 -r 10 -i - -c:v ffv1";
    execFileSync("ffmpeg", [...flags.split(" "), at("moving.mkv")], { input: Uint8Array.from(frames) });
    const found = (await detect(squares({ past: [0.2] }), at("moving.mkv"))).map(boxesOf);
    expect(found).toEqual([[], [square(46, 34)], [square(62, 34)], [square(62, 34)], []]);
  });

  test("follows a file's thresholds and depth, and opens format 1", async () => {
    const picture = await save(frameWith(64, 48, [square(9, 9)]), "square.png");
    expect(await detect(squares({ stored: { thresholds: [0.9] } }), picture)).toEqual([[]]);
    const wide = squares({ stored: { depth: 16 } });
    await expect(onCpu(wide, picture)).rejects.toMatchObject(failure("trained on 16-bit frames"));
    for (const args of [
      [wide, picture, "--any-depth"],
      [FORMAT_1, picture],
    ]) {
      expect((await detect(...args)).map(boxesOf)).toEqual([[square(9, 9)]]);
    }
  });

  test("refuses a raw export and a damaged file", async () => {
    await expect(onCpu(squares({ raw: true }), pictures[2])).rejects.toMatchObject(failure("^error: .*without --raw"));
    const cut = write("cut.onnx", readFileSync(model).subarray(0, 5000));
    await expect(onCpu(cut, pictures[2])).rejects.toMatchObject(failure("^error: cannot load"));
  });

  test("ends quietly when its reader has gone", async () => {
    const child = spawn(PYTHON, [RUNNER, model, pictures[2], "--provider", "cpu"]);
    child.stdout.destroy();
    expect(await once(child, "exit")).toEqual([null, "SIGPIPE"]);
  });

  test("never takes the CPU unasked", async () => {
    await expect(runPython([RUNNER, model, pictures[2]])).rejects.toMatchObject(
      failure("no TensorrtExecutionProvider"),
    );
    await expect(call("start", model, "cuda", "cpu")).rejects.toMatchObject(failure("CUDA.* did not start"));
    await expect(call("start", model, "tensorrt", "cuda", "cpu")).rejects.toMatchObject(failure("did not start"));
  });

  test("keeps TensorRT's engines apart for each file, and turns later fallback off", async () => {
    const start = (file) => call("start", file, "tensorrt", "tensorrt", "cuda", "cpu");
    const [first, second] = [await start(squares()), await start(squares({ threshold: 0.4 }))];
    const cache = { trt_engine_cache_enable: "True", trt_engine_cache_path: expect.stringContaining(at("cache")) };
    expect(first).toEqual([[["TensorrtExecutionProvider", cache], "CUDAExecutionProvider"], true]);
    expect(second).not.toEqual(first);
  });

  test("gives an fp16 file to CUDA by default, which decodes its boxes in float32", async () => {
    expect((await call("start", await lowered("fp16"), "", "cuda", "cpu"))[0]).toEqual(["CUDAExecutionProvider"]);
  });

  test("never gives one to TensorRT, which would not", async () => {
    const starting = call("start", await lowered("fp16"), "tensorrt", "tensorrt", "cuda", "cpu");
    await expect(starting).rejects.toMatchObject(failure("would decode the boxes"));
  });

  test("tells TensorRT of a file's int8 layers", async () => {
    const [[[, given]]] = await call("start", await lowered("int8"), "tensorrt", "tensorrt", "cuda", "cpu");
    expect(Object.keys(given).filter((key) => !key.includes("cache"))).toEqual(["trt_int8_enable"]);
  });
});

test("the OpenCV example gives detect's boxes from a raw export", async () => {
  const { model: raw } = await exportModel(run, at("raw.onnx"), { ...options, raw: true });
  const example = (picture) => runPython([packagePath("examples/opencv/detect.py"), raw, picture]);
  expectAlike(JSON.parse(await example(pictures[2])), expected[2]);
  await expect(example(pictures[0])).rejects.toThrow("--size 1920x1080");
});

test("the browser example shows detect's boxes for a 1080p picture", async () => {
  cpSync(packagePath("examples/browser/index.html"), at("index.html"));
  write("detector.js", toJavaScript(moduleText));
  const server = await serve({ "/": at(), "/node_modules/onnxruntime-web/dist/": ONNXRUNTIME_WEB });
  const { page, errors, close } = await openPage(`${server.url}index.html`);
  try {
    const waitFor = (text) => page.locator("output", { hasNotText: text }).textContent({ timeout: 100_000 });
    expect(await waitFor("Loading")).toBe("Ready");
    await page.setInputFiles("input", pictures[0]);
    expect(await waitFor(/Ready|Searching/)).toBe(`${expected[0].length} found`);
    const shown = (await page.locator("li").allTextContents()).map((text) => {
      const [score, ...box] = text.match(/[\d.]+/g).map(Number);
      return { box, score, class: text.split(" ")[0] };
    });
    // The page rounds boxes to 1 decimal and scores to 3.
    expectAlike(shown, expected[0], { box: 0.9, score: 2.9 });
    expect(errors).toEqual([]);
  } finally {
    await close();
    await server.close();
  }
});
