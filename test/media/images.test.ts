import { join, relative } from "node:path";
import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { readLabelledFrame } from "../../src/data/labelled-frame.js";
import { listImages, readFrame } from "../../src/media/images.js";
import { copyWindow } from "../../src/vision/window.js";
import { folderWith, frameOf, picture, refusal } from "../data/support.js";

const ramp = (x, y) => 16 * y + x;
const rampIn = (channels) => frameOf(16, 16, (x, y, channel) => (channel === 3 ? 128 : ramp(x, y)), channels);
const saved = async (image) => join(folderWith({ frame: await image.toBuffer() }), "frame");

describe("readFrame", () => {
  test.each([
    ["grey PNG", () => picture(rampIn(1)).png()],
    ["grey PNG with alpha", () => picture(rampIn(1)).ensureAlpha(0.5).png()],
    ["RGB PNG", () => picture(rampIn(3)).png()],
    ["RGBA PNG", () => picture(rampIn(4)).png()],
    ["grey TIFF", () => picture(rampIn(1)).tiff({ compression: "lzw" })],
    ["WebP", () => picture(rampIn(3)).webp({ lossless: true })],
  ])("keeps every level of a %s, in one channel or three", async (_, encode) => {
    const path = await saved(encode());
    expect(await readFrame(path, 1)).toEqual(rampIn(1));
    expect(await readFrame(path, 3)).toEqual(rampIn(3));
  });

  test("looks a palette up, and turns colour to BT.601 luma", async () => {
    const primaries = frameOf(3, 1, (x, _, channel) => (x === channel ? 255 : 0), 3);
    const path = await saved(picture(primaries).png({ palette: true }));
    expect(await readFrame(path, 3)).toEqual(primaries);
    expect([...(await readFrame(path, 1)).data]).toEqual([76, 150, 29]);
  });

  test("turns a JPEG upright, and says so when labels disagree", async () => {
    const brightLeft = frameOf(16, 8, (x) => (x < 8 ? 200 : 40));
    const path = await saved(picture(brightLeft).withMetadata({ orientation: 6 }).jpeg({ quality: 100 }));
    expect(await readFrame(path, 1)).toEqual(frameOf(8, 16, (_, y) => (y < 8 ? 200 : 40)));
    const error = await refusal(readLabelledFrame({ id: 1, path, width: 16, height: 8, boxes: [] }, 1));
    expect(error.message).toBe(`${path} is 8x16, but its label file says 16x8`);
    expect(error.hint).toContain("EXIF");
  });

  test.each(["jpeg", "png", "tiff", "webp"])("names a truncated %s file", async (format) => {
    const busy = frameOf(128, 128, (x, y) => x * x * y);
    const whole = await picture(busy).toFormat(format).toBuffer();
    const path = join(folderWith({ cut: whole.subarray(0, whole.length * 0.8) }), "cut");
    expect((await refusal(readFrame(path, 1))).message).toContain(`cannot read the image ${path}`);
  });

  test.each(["empty.png", "text.png", "absent.png"])("names %s", async (name) => {
    const path = join(folderWith({ "empty.png": "", "text.png": "hello" }), name);
    expect((await refusal(readFrame(path, 1))).message).toContain(`cannot read the image ${path}`);
  });

  test.each([
    ["float samples", () => picture(rampIn(3)).toColourspace("scrgb").tiff({ compression: "none" })],
    ["is a GIF image", () => picture(rampIn(3)).gif()],
  ])("refuses: %s", async (cause, encode) => {
    expect((await refusal(readFrame(await saved(encode()), 1))).message).toContain(cause);
  });

  test("refuses a huge picture from its header", async () => {
    const png = await picture(rampIn(1)).png().toBuffer();
    png.writeUInt32BE(20_000, 16);
    png.writeUInt32BE(10_000, 20);
    png.writeUInt32BE(crc32(png.subarray(12, 29)), 29);
    const error = await refusal(readFrame(join(folderWith({ png }), "png"), 1));
    expect(error.message).toContain("is 20000x10000, over the limit of 100 million pixels");
  });
});

test("listImages walks folders in natural order, without litter", async () => {
  const images = ["a2.JPG", "a10.png", "b.jpg/1.Tiff", "c/é [1].webp"].map((name) => join(name));
  const litter = ["._a2.JPG", "__MACOSX/c/1.png", "notes.txt"];
  const folder = folderWith(Object.fromEntries([...litter, ...images].map((name) => [name, ""])));
  expect((await listImages(folder)).map((path) => relative(folder, path))).toEqual(images);
  expect((await refusal(listImages(join(folder, "absent")))).message).toContain("absent");
});

test("copyWindow writes planes at an offset, with each channel's mean outside the frame", () => {
  const frame = frameOf(2, 2, (x, y, channel) => 50 * channel + 20 * y + 10 * x, 3);
  const levelsAt = (left, top) => {
    const into = new Float32Array(14).fill(1);
    copyWindow(frame, left, top, { width: 2, height: 2 }, into, 1);
    return Array.from(into, (level) => Math.round(255 * level));
  };
  expect(levelsAt(0, 0)).toEqual([255, 0, 10, 20, 30, 50, 60, 70, 80, 100, 110, 120, 130, 255]);
  expect(levelsAt(-1, 1)).toEqual([255, 15, 20, 15, 15, 65, 70, 65, 65, 115, 120, 115, 115, 255]);
  expect(levelsAt(5, -5)).toEqual([255, 15, 15, 15, 15, 65, 65, 65, 65, 115, 115, 115, 115, 255]);
});
