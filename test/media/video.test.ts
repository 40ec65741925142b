import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { UserError } from "../../src/base/errors.js";
import { decodeImage, listImages } from "../../src/media/images.js";
import { splitFrames } from "../../src/media/raw-frames.js";
import { framesOf } from "../../src/media/sources.js";
import { findFfmpeg } from "../../src/media/ffmpeg.js";
import { decodeFile } from "../../src/media/video.js";
import { detectFiles } from "../../src/watch/files.js";
import { folderWith } from "../data/support.js";
import { thermal, writeWide } from "../data/thermal.js";
import { collect, rectangleDetector, studio } from "../support/studio.js";

/** Each frame's pixels, and then any error. */
async function pixelsOf(path) {
  const all = [];
  try {
    for await (const { pixels } of decodeFile(findFfmpeg(path), path)) all.push(pixels);
  } catch (error) {
    all.push(error);
  }
  return all;
}

const CLIP = "-f lavfi -i testsrc2=size=64x48:rate=10:duration=2";
const bytesOf = ({ data, ...size }) => ({ ...size, kind: data.constructor.name, data: data.join() });

test("frames are split rightly wherever the pipe's chunks end", async () => {
  const stream = Buffer.from("\x0e\x1f\x72\x1f\x01\x00\xfe\xff\x07\x00", "latin1");
  for (const length of [1, 3, 4, 1000]) {
    const [chunks, widths] = [[], [2, 3]];
    for (let at = 0; at < stream.length; at += length) chunks.push(stream.subarray(at, at + length));
    const describe = async () => ({ width: widths.shift(), height: 1, format: "gray16le" });
    const frames = await collect(splitFrames(Readable.from(chunks), describe));
    expect(frames.map(([{ data }]) => data.join())).toEqual(["7950,8050", "1,65534,7"]);
  }
});

test.for(["yuv420p10le", "yuv444p12le", "gray10le"])(
  "%s is ordinary video, and is not stretched",
  async (format, context) => {
    const { at, ffmpeg } = studio(context);
    const ramp = "-f lavfi -i nullsrc=size=64x48:rate=10:duration=0.1,format=gray,geq=lum=100+X/8";
    ffmpeg(ramp, `-c:v ffv1 -pix_fmt ${format} deep.mkv`);
    const [{ data, channels }] = await pixelsOf(at("deep.mkv"));
    expect(data).toBeInstanceOf(Uint8Array);
    for (let x = 0; x < 64; x++) expect(Math.abs(data[x * channels] - (100 + (x >> 3)))).toBeLessThanOrEqual(1);
  },
);

test.for([
  ["h264.mp4", "-c:v libx264 -bf 3 -pix_fmt yuv420p"],
  ["grey.avi", "-c:v ffv1 -pix_fmt gray"],
  ["twelve.mkv", "-c:v ffv1 -pix_fmt gray12le"],
  ["colour16.mkv", "-c:v ffv1 -pix_fmt gbrp16le"],
  ["uneven.mkv", "-vf setpts=N*N/TB/20+7/TB KEEP_TIMES -c:v libx264"],
])("%s gives each frame once, equal to its PNG", async ([name, encoding], context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg(CLIP, encoding, name);
  ffmpeg(`-i ${name} KEEP_TIMES %d.png`);
  const pictures = await Promise.all((await listImages(at(""))).map(decodeImage));
  expect(pictures).toHaveLength(20);
  expect((await pixelsOf(at(name))).map(bytesOf)).toEqual(pictures.map(bytesOf));
});

test("times are those of presentation, at an uneven rate, with B-frames, and hours into a file", async (context) => {
  const { at, ffmpeg } = studio(context);
  const stamps = "settb=1/1000,setpts=N*N*7+gte(N\\,15)*20000000";
  ffmpeg(CLIP, `-vf ${stamps} KEEP_TIMES -enc_time_base 1:1000 -c:v libx264 -bf 3 uneven.mkv`);
  const expected = Array.from({ length: 20 }, (_, n) => [n, (n * n * 7 + (n >= 15 ? 20_000_000 : 0)) / 1000]);
  expect((await collect(framesOf(at("uneven.mkv")))).map(({ index, time }) => [index, time])).toEqual(expected);
});

test("a video whose size changes keeps each frame in its own size", async (context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg(CLIP, "-bf 2 a.h264 -s 128x96 -bf 2 b.h264 -s 32x24 -bf 2 c.h264");
  const parts = ["a.h264", "b.h264", "c.h264"].map(at);
  writeFileSync(at("all.h264"), Buffer.concat(parts.map((part) => readFileSync(part))));
  const frames = await collect(framesOf(at("all.h264")));
  const alone = (await Promise.all(parts.map(pixelsOf))).flat();
  expect(frames.map(({ pixels }) => bytesOf(pixels))).toEqual(alone.map(bytesOf));
  frames.forEach(({ time }, index) => expect(time - frames[0].time).toBeCloseTo(index / 10, 3));
});

test.for(["libx264", "mpeg2video"])("%s in MPEG-TS may start between key frames", async (codec, context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg(CLIP, `-c:v ${codec} -g 10 -sc_threshold 0 whole.ts`);
  const bytes = readFileSync(at("whole.ts"));
  writeFileSync(at("late.ts"), bytes.subarray(0.35 * bytes.length));
  const whole = await pixelsOf(at("whole.ts"));
  expect((await pixelsOf(at("late.ts"))).map(bytesOf)).toEqual(whole.slice(10).map(bytesOf));
});

test("bare MJPEG has no times but those of a stated rate", async (context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg(CLIP, "-frames:v 3 bare.mjpeg");
  const timesOf = async (options) =>
    (await collect(detectFiles(rectangleDetector(), at("bare.mjpeg"), options))).map(({ time }) => time);
  expect(await timesOf({})).toEqual([undefined, undefined, undefined]);
  expect(await timesOf({ track: true, fps: 8 })).toEqual([0, 0.125, 0.25]);
  await expect(timesOf({ track: true })).rejects.toThrow("bare.mjpeg records none");
});

test("16-bit video keeps its counts, and detect finds in it what it finds in the frames", async (context) => {
  const { at, ffmpeg } = studio(context);
  const frames = [thermal(), thermal({ "3,3": 0 }), thermal({ "9,9": 8050 })];
  for (const [index, frame] of frames.entries()) await writeWide(frame, at(`${index}.png`));
  const name = "-é 100%d pipe:1 $(x).MKV";
  ffmpeg("-i %d.png -c:v ffv1 clip.mkv");
  writeFileSync(at(name), readFileSync(at("clip.mkv")));
  expect(await pixelsOf(at(name))).toEqual(frames);

  const inputs = [at("clip.mkv"), at("2.png")];
  const results = await collect(detectFiles(rectangleDetector(), inputs, { pictures: at("drawn") }));
  const [drone, dot] = ["20,10,22,12", "9,9,10,10"];
  expect(results.map(({ frame, detections }) => [frame, ...detections.map(({ box }) => box.join())])).toEqual([
    [0, drone],
    [1, drone],
    [2, dot, drone],
    [0, dot, drone],
  ]);
  expect(readdirSync(at("drawn"))).toHaveLength(4);
  expect(readFileSync(at("drawn/clip.mkv.000002.detections.png"))).toEqual(readFileSync(results[3].picture));
});

test.for([
  ["cut.mkv", "-c:v ffv1 -pix_fmt gray16le"],
  ["cut.avi", "-c:v mjpeg"],
  ["cut.mp4", "-c:v libx264 -g 1 -movflags +faststart"],
])("%s gives the frames that it has, and then says so", async ([name, encoding], context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg(CLIP, encoding, name);
  const whole = await pixelsOf(at(name));
  const bytes = readFileSync(at(name));
  writeFileSync(at(name), bytes.subarray(0, 0.63 * bytes.length));
  const frames = (await collect(framesOf(at(name)))).map((frame) => frame.pixels ?? frame);
  expect(frames.pop().message).toContain(`${name} is cut short or damaged, and gave ${frames.length} frames`);
  expect(frames.length).toBeGreaterThan(5);
  expect(frames.map(bytesOf)).toEqual(whole.slice(0, frames.length).map(bytesOf));
});

test.for([
  ["webcam.mjpeg", "-c:v mjpeg", "\xff\xdb\0", "\xff\xe1\0\x04\0\0"],
  ["camera.h264", "-c:v libx264 -bf 0", "\0\0\0\x01\x41", "\0\0\0\x01\x06\x05\x40shorter than stated\x80"],
])("%s is whole, though its maker's notes are malformed", async ([name, encoding, mark, note], context) => {
  const { at, ffmpeg } = studio(context);
  ffmpeg(CLIP, encoding, name);
  const [clean, bytes] = [await pixelsOf(at(name)), readFileSync(at(name), "latin1")];
  expect(bytes).toContain(mark);
  writeFileSync(at(name), bytes.replaceAll(mark, note + mark), "latin1");
  expect(await pixelsOf(at(name))).toEqual(clean);
});

describe("what is no video is named", () => {
  const expectRefusal = async (path, cause) => {
    const results = await pixelsOf(path);
    expect(results).toEqual([expect.any(UserError)]);
    expect(results[0].message).toContain(path);
    expect(results[0].message).toContain(cause);
  };

  test("an empty file, half an MP4, sound alone, and a playlist", async (context) => {
    const { at, ffmpeg } = studio(context, { "empty.mp4": "", "list.mp4": "ffconcat version 1.0\nfile other.mkv\n" });
    ffmpeg(CLIP, "-c:v ffv1 other.mkv -f lavfi -i sine=duration=0.1 -map 1 -c:a pcm_s16le sound.mkv");
    await expectRefusal(at("empty.mp4"), "cannot read the video");
    ffmpeg(CLIP, "half.mp4");
    writeFileSync(at("half.mp4"), readFileSync(at("half.mp4")).subarray(0, 1000));
    await expectRefusal(at("half.mp4"), "it lacks its index");
    await expectRefusal(at("sound.mkv"), "it has no video stream");
    await expectRefusal(at("list.mp4"), "not in a known video format");
  });

  test("without ffmpeg", async () => {
    vi.stubEnv("PATH", folderWith());
    onTestFinished(() => vi.unstubAllEnvs());
    await expectRefusal("clip.mp4", "ffmpeg is not installed");
  });
});
