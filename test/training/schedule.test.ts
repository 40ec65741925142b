import { expect, test } from "vitest";
import { rateAt } from "../../src/training/schedule.js";

const steps = (count) => ({ count, unit: "steps" }) as const;
const epochs = (count) => ({ count, unit: "epochs" }) as const;
const rates = (length, schedule, shares) =>
  shares.map((done) => rateAt({ length, schedule, optimizer: { rate: 1 } as never }, 10, done));
const near = (values) => values.map((value) => expect.closeTo(value, 5));

test("a decay falls at its milestone, and at the same share of a shorter run", () => {
  const schedule = { kind: "decay", factor: 0.1, at: [steps(22_000)] };
  expect(rates(steps(46_000), schedule, [0, 21_999 / 46_000, 22_000 / 46_000, 0.47, 0.48])).toEqual(
    near([1, 1, 0.1, 1, 0.1]),
  );
});

test("a decay can repeat every so many epochs", () => {
  expect(rates(epochs(100), { kind: "decay", factor: 0.5, at: [], every: epochs(5) }, [0.049, 0.05, 0.15])).toEqual(
    near([1, 0.5, 0.125]),
  );
});

test("a cosine ends at its floor", () => {
  expect(rates(steps(100), { kind: "cosine", floor: 0.1 }, [0, 0.5, 1])).toEqual(near([1, 0.55, 0.1]));
});

test("a warm-up starts above zero and rises evenly", () => {
  expect(rates(steps(100), { kind: "constant", warmup: steps(10) }, [0, 0.04, 0.09, 0.5])).toEqual(
    near([0.1, 0.5, 1, 1]),
  );
});
