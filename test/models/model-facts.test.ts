import { expect, test } from "vitest";
import { decodeMetadata, encodeMetadata } from "../../src/models/model-facts.js";
import { rectangleModel } from "../support/rectangles.js";

const stored = (scaling) =>
  encodeMetadata({ ...rectangleModel(8, 8), scaling }, { checkpoint: "last", step: 1, synthetic: true });

test.each([
  { kind: "min_max", leastSpan: 200 },
  { kind: "levels", low: 7000, high: 9000 },
])("an export records its scaling: $kind", (scaling) => {
  expect(decodeMetadata(stored(scaling), "model.onnx").scaling).toEqual(scaling);
});

test.each([{ kind: "levels", low: 9, high: 9 }, { kind: "percentile" }, undefined])("%j is no scaling", (scaling) => {
  expect(() => decodeMetadata(stored(scaling), "model.onnx")).toThrow("lacks the metadata");
});
