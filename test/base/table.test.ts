import { expect, test } from "vitest";
import { formatTable } from "../../src/base/table.js";

test("columns line up by the cells that a terminal gives them, and control characters become spaces", () => {
  const rows = [
    ["class", "boxes", ""],
    ["无人机", 7, "rare"],
    ["a\u001b[2J\n", 120, ""],
  ];
  expect(formatTable(rows, [0, 2])).toEqual(["class   boxes", "无人机      7  rare", "a [2J     120"]);
  expect(formatTable([])).toEqual([]);
});
