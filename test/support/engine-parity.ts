import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { SHIPPED_DIGESTS } from "../../src/training/default-data.js";
import { expectAllBelow } from "./numbers.js";

export { compareEngines, FRAME_SIZE, reducedSpec, smoothed } from "../../bench/gpu/parity.js";

export const SHIPPED_SPECS = Object.keys(JSON.parse(readFileSync(SHIPPED_DIGESTS, "utf8")));

/** Those that the others extend. `test/runtimes/every-spec.test.ts` takes them all. */
export const BASE_SPECS = ["fusion.suav", "gc-faster-rcnn.suav", "scout.suav"];

/** One unit on the other side of a kink moves the gradient by up to 1%, and a small tensor's by a few. */
export function expectAgreement(distances, limit = 1e-2) {
  for (const { loss, gradient, each } of distances) {
    expect(loss).toBeLessThan(1e-4);
    expect(gradient).toBeLessThan(limit);
    expectAllBelow(each, 10 * limit);
  }
}
