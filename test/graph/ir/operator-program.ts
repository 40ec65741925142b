/** Every operator's case and its gradients, with PyTorch's results. */
import { readFileSync } from "node:fs";
import { expect } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { differentiate } from "../../../src/graph/passes/differentiate.js";
import { decodeSafetensors } from "../../../src/models/weights/safetensors.js";
import { expectClose } from "../../support/numbers.js";
import { operatorCase } from "./operator-cases.js";

export const { tensors: torch } = decodeSafetensors(readFileSync("test/fixtures/operators.safetensors"), "operators");
export const names = Object.keys(torch).flatMap((key) => key.match(/^(.*)\/result$/)?.[1] ?? []);
const inputKeys = (name) =>
  Object.keys(torch)
    .filter((key) => key.startsWith(`${name}/input`))
    .sort();
export const gradientKey = (inputKey) => inputKey.replace("/input", "/gradient");

function outputsOf(name) {
  const inputs = inputKeys(name).map((key) =>
    ir.variable({ name: key, shape: torch[key].shape, role: "weight", initial: { kind: "constant", value: 0 } }),
  );
  const result = operatorCase(name)(...inputs);
  const gradients = differentiate(ir.total(ir.mul(result, ir.input(`${name}/cotangent`, result.shape))));
  return [[`${name}/result`, result], ...Object.entries(gradients).map(([key, value]) => [gradientKey(key), value])];
}

// All cases run as one program, since starting an engine costs more than any of them.
export const program = { outputs: Object.fromEntries(names.flatMap(outputsOf)) };

export function expectAsPyTorch(name, results) {
  for (const key of [`${name}/result`, ...inputKeys(name).map(gradientKey)]) {
    const [ours, theirs] = [results[key], torch[key]];
    // PyTorch gives zeros where we give no gradient at all.
    if (!ours) expect(theirs?.data.some((value) => value !== 0) ?? false, key).toBe(false);
    else {
      expect(ours.shape, key).toEqual(theirs.shape);
      expectClose(ours.data, theirs.data, 2e-5, key);
    }
  }
}
