import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import sharp from "sharp";
import { expect, onTestFinished } from "vitest";
import { UserError } from "../../src/base/errors.js";

/** A folder that holds `files` (objects are written as JSON), and is removed after the test. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "suavc-data-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isBytes = typeof content === "string" || content instanceof Uint8Array;
    writeFileSync(join(folder, name), isBytes ? content : JSON.stringify(content));
  }
  return folder;
}

export function frameOf(width, height, level, channels = 1) {
  const data = Uint8Array.from({ length: width * height * channels }, (_, at) => {
    const pixel = Math.floor(at / channels);
    return level(pixel % width, Math.floor(pixel / width), at % channels);
  });
  return { width, height, channels, data };
}

export function picture({ data, ...raw }) {
  return sharp(data, { raw }).toColourspace(raw.channels < 3 ? "b-w" : "srgb");
}

export function target(box, label = 0, crowd = false) {
  return { box, label, crowd };
}

export async function refusal(promise) {
  const outcome = await promise.catch((error) => error);
  expect(outcome).toBeInstanceOf(UserError);
  return outcome;
}
