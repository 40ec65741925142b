import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UserError } from "../../../src/base/errors.js";
import { decodeSafetensors, encodeSafetensors } from "../../../src/models/weights/safetensors.js";

const fixture = (name) => readFileSync(new URL(`../../fixtures/weights-${name}`, import.meta.url));
const values = { shape: [2, 3], data: Float32Array.of(0, -0, 1.5, -2.25, 2 ** -24, 65280) };
const whole = fixture("float32.safetensors");

function withHeader(header, bodyBytes) {
  const text = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(text.length);
  return Buffer.concat([length, text, Buffer.alloc(bodyBytes)]);
}
const f32 = (shape, from, to) => ({ dtype: "F32", shape, data_offsets: [from, to] });

describe("against Python's safetensors", () => {
  test("every floating-point type is read as float32, and other types are set aside", () => {
    const { tensors, metadata, skipped } = decodeSafetensors(fixture("types.safetensors"), "f");
    const extremes = { shape: [4], data: Float32Array.of(65504, 2 ** -14, -Infinity, NaN) };
    expect(tensors).toEqual({ f64: values, f32: values, f16: values, bf16: values, f16_extremes: extremes });
    expect(metadata).toEqual({ format: "pt" });
    expect(skipped).toEqual({ "bn.num_batches_tracked": "I64", mask: "BOOL" });
  });

  test("the same tensors are written as the same bytes", () => {
    const tensors = { "a.bias": { shape: [], data: Float32Array.of(0.5) }, "a.weight": values };
    expect(Buffer.from(encodeSafetensors(tensors, { note: "température" }))).toEqual(whole);
  });
});

test("what is written is read back, from any alignment", () => {
  const tensor = fc
    .oneof(fc.float32Array({ maxLength: 9 }), fc.int32Array({ maxLength: 9 }))
    .map((data) => ({ shape: [Math.max(data.length - 1, 0), 1], data: data.subarray(1) }));
  const name = fc.string({ unit: "grapheme" }).map((text) => `layer.${text}`);
  const property = fc.property(
    fc.dictionary(name, tensor),
    fc.dictionary(name, fc.string({ unit: "grapheme" })),
    fc.nat(7),
    (tensors, metadata, shift) => {
      const bytes = Buffer.concat([Buffer.alloc(shift), encodeSafetensors(tensors, metadata)]).subarray(shift);
      const decoded = decodeSafetensors(bytes, "f");
      bytes.fill(0);
      expect(decoded).toEqual({ tensors, metadata, skipped: {} });
    },
  );
  fc.assert(property, { seed: 1 });
});

test("a file cut at any byte is called truncated", () => {
  for (let length = 1; length < whole.length; length++) {
    expect(() => decodeSafetensors(whole.subarray(0, length), "f")).toThrow(/^f is truncated/);
  }
});

test.each([
  ["is empty", Buffer.alloc(0)],
  ["is a Git LFS pointer", Buffer.from("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")],
  ["is a PyTorch pickle", fixture("pickle.pth")],
  ["is a PyTorch pickle", Buffer.from("80028a0a6cfc9c46f9206aa85019", "hex")],
  ["is a compressed archive", Buffer.from("1f8b0800000000000003", "hex")],
  ["is a web page", Buffer.from("<!doctype html><html></html>")],
  ["is not a safetensors file", Buffer.from("Entry not found")],
  ["is corrupt: its header is not JSON", withHeader("{oops", 0)],
  ["is corrupt: its header is wrong at w > shape > 0", withHeader({ w: f32([-1], 0, 4) }, 4)],
  ["is corrupt: w is F32 [1000000, 1000000] but has 4 bytes", withHeader({ w: f32([1e6, 1e6], 0, 4) }, 4)],
  ["is corrupt: its tensors overlap", withHeader({ v: f32([2], 0, 8), w: f32([1], 4, 8) }, 8)],
  ["is corrupt: 2 bytes follow its last tensor", withHeader({ w: f32([1], 0, 4) }, 6)],
])("a file that %s", (cause, bytes) => {
  expect(() => decodeSafetensors(bytes, "f")).toThrow(`f ${cause}`);
});

test("a damaged byte never gives anything but a result or a UserError", () => {
  const property = fc.property(fc.nat(whole.length - 1), fc.nat(255), (position, byte) => {
    const damaged = Buffer.from(whole);
    damaged[position] = byte;
    try {
      return Object.keys(decodeSafetensors(damaged, "f").tensors).length > 0;
    } catch (error) {
      return error instanceof UserError;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
