/** The pictures are those of test/fixtures/images.py. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readFrame } from "../../src/media/images.js";
import { packagePath } from "../../src/system/paths.js";
import { folderWith, refusal } from "../data/support.js";

const COUNTS = [0, 1, 255, 256, 7950, 7951, 8050, 16383, 32767, 32768, 65534, 65535];
const fixture = (name) => packagePath("test/fixtures/images", name);
const named = (start) => readdirSync(fixture("")).filter((name) => name.startsWith(start));

async function expectGrey(name, levels) {
  expect(await readFrame(fixture(name), 1)).toEqual({ width: 4, height: 3, channels: 1, data: levels });
  const repeated = [...levels].flatMap((level) => [level, level, level]);
  expect((await readFrame(fixture(name), 3)).data).toEqual(levels.constructor.from(repeated));
}

test.each(named("grey16"))("%s keeps every count", (name) => expectGrey(name, Uint16Array.from(COUNTS)));

test.each(named("grey8"))("%s keeps every byte", (name) =>
  expectGrey(
    name,
    Uint8Array.from(COUNTS, (count) => count >> 8),
  ),
);

test.each(named("rgb16"))("%s keeps every count, and gives 16-bit luma", async (name) => {
  const colours = COUNTS.map((count) => [count, 65535 - count, Math.floor(count / 3)]);
  expect((await readFrame(fixture(name), 3)).data).toEqual(Uint16Array.from(colours.flat()));
  const { data } = await readFrame(fixture(name), 1);
  colours.forEach(([r, g, b], at) => expect(Math.abs(data[at] - (0.299 * r + 0.587 * g + 0.114 * b))).toBeLessThan(1));
});

test.each([
  ["signed16.tif", "signed 16-bit"],
  ["signed32.tif", "signed 32-bit"],
  ["float32.tif", "float"],
])("%s is refused for its samples", async (name, kind) => {
  expect((await refusal(readFrame(fixture(name), 1))).message).toContain(`${name} has ${kind} samples`);
});

test.each(["grey16.png", "grey16.tif", "grey16-lzw.tif"])("%s, cut anywhere, is right or refused", async (name) => {
  const whole = readFileSync(fixture(name));
  const cuts = Object.fromEntries(Array.from(whole, (_, length) => [`${length}`, whole.subarray(0, length)]));
  const folder = folderWith(cuts);
  for (const cut of Object.keys(cuts)) {
    const read = readFrame(join(folder, cut), 1);
    const frame = await read.catch(() => undefined);
    if (frame) expect([...frame.data]).toEqual(COUNTS);
    else await refusal(read);
  }
});
