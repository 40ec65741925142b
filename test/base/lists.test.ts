import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ahead } from "../../src/base/lists.js";

test("work that is started ahead stays bounded and in order, and fails in its turn", async () => {
  const [started, seen] = [[], []];
  const work = async (item) => {
    started.push(item);
    await sleep(12 - 2 * item);
    if (item === 3) throw new Error("the fourth");
    return item;
  };
  const reading = (async () => {
    for await (const item of ahead([0, 1, 2, 3, 4, 5, 6], 2, work)) seen.push([item, started.length]);
  })();
  await expect(reading).rejects.toThrow("the fourth");
  expect(seen.join(" ")).toBe("0,3 1,4 2,5");
});
