import { expect, test } from "vitest";
import { formatSweep, summarize } from "../../../src/training/sweep/table.js";
import { listVariants } from "../../../src/training/sweep/variants.js";

const names = (specs, set) => listVariants(specs, set).map(({ name }) => name);

test("a grid crosses the specs with every path that has several values", () => {
  const variants = listVariants(["x/a.suav", "b.suav"], ["p=1,2", "fixed=3", "q = true", "q=false"]);
  expect(variants).toHaveLength(8);
  expect(variants[1]).toEqual({ name: "a p=1 q=false", spec: "x/a.suav", set: ["p=1", "fixed=3", "q=false"] });
  expect(names(["x/a.suav", "y/a.suav"], [])).toEqual(["x/a.suav", "y/a.suav"]);
});

test("commas in brackets and quotes belong to the value", () => {
  expect(names(["a.suav"], ['p=[1, 2], f(x: {a: 1, b: 2}),"(,"",", a == b'])).toEqual([
    "a p=[1, 2]",
    "a p=f(x: {a: 1, b: 2})",
    'a p="(,"","',
    "a p=a == b",
  ]);
});

test("a malformed or huge grid is refused", () => {
  expect(() => names(["a.suav"], ["batch"])).toThrow("--set takes path=value");
  const axes = [..."abcdefghijklmnopqrst"].map((path) => `${path}=1,2,3`);
  expect(() => names(["a.suav"], axes)).toThrow("1 to 256 variants");
});

test("the table has the mean and the sample's deviation of the finished runs, and names the others", () => {
  const finished = (ap50, misses) => ({
    status: "finished",
    val: { ap: ap50 / 2, ap50, ap70: 0.25, ap75: 0, misses, falseAlarms: 3 },
  });
  const variant = (name, runs) => ({ name, val: summarize(runs), runs: runs.map((run, seed) => ({ ...run, seed })) });
  const variants = [
    variant("base", [finished(0.6, 10), finished(0.7, 10), finished(0.8, 13)]),
    variant("steep", [finished(0.5, 20), { status: "diverged", error: "NaN" }, { status: "waiting" }]),
    variant("large", [{ status: "failed", error: "no memory", hint: "crop" }]),
  ];
  expect(
    formatSweep({ steps: 9, seeds: 3, data: "d", synthetic: true, complete: false, variants }).split("\n"),
  ).toEqual([
    "d (SYNTHETIC), val split, at step 9: mean ± standard deviation of the finished runs",
    "",
    "variant  runs          AP         AP50        AP70       AP75      misses  false alarms",
    "base      3/3  35.0 ± 5.0  70.0 ± 10.0  25.0 ± 0.0  0.0 ± 0.0  11.0 ± 1.7     3.0 ± 0.0",
    "steep     1/3           -            -           -          -           -             -",
    "large     0/3           -            -           -          -           -             -",
    "",
    "steep, seed 1, diverged: NaN",
    "steep is not comparable, since it diverged",
    "large, seed 0, failed: no memory",
    "  hint: crop",
    "not complete: the same command carries on",
  ]);
});
