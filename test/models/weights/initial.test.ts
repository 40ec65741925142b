import { expect, test } from "vitest";
import { initialValues } from "../../../src/models/weights/initial.js";

const variable = (name, initial, shape = [100_001]) => ({ name, shape, role: "weight", initial });
const draw = (initial) => [...initialValues([variable("w", initial)], 1).w.data];
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const deviation = (values) => Math.sqrt(mean(values.map((value) => value ** 2)));

test("a constant fills the shape", () => {
  const { w } = initialValues([variable("w", { kind: "constant", value: -4.5 }, [2, 1])], 1);
  expect(w).toEqual({ shape: [2, 1], data: Float32Array.of(-4.5, -4.5) });
});

test("normal values have the deviation, the bell's shape and independent neighbours", () => {
  const values = draw({ kind: "normal", std: 0.5 });
  expect(mean(values)).toBeCloseTo(0, 2);
  expect(deviation(values)).toBeCloseTo(0.5, 2);
  expect(mean(values.map((value) => Number(Math.abs(value) < 0.5)))).toBeCloseTo(0.6827, 2);
  expect(mean(values.slice(1).map((value, i) => value * values[i]))).toBeCloseTo(0, 2);
  expect(values.at(-1)).not.toBe(0);
});

test("uniform values fill their bounds", () => {
  const values = draw({ kind: "uniform", bound: 0.5 });
  expect(values.every((value) => Math.abs(value) <= 0.5)).toBe(true);
  expect(mean(values)).toBeCloseTo(0, 2);
  expect(deviation(values)).toBeCloseTo(0.5 / Math.sqrt(3), 2);
});

test("values depend on the seed and the name, not on the other variables", () => {
  const [a, b] = ["a", "b"].map((name) => variable(name, { kind: "normal", std: 1 }, [5]));
  const both = initialValues([a, b], 1);
  expect(initialValues([b], 1).b).toEqual(both.b);
  expect(both.a).not.toEqual(both.b);
  expect(initialValues([b], 2).b).not.toEqual(both.b);
});
