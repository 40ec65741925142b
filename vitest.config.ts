import { existsSync } from "node:fs";
import { defineConfig } from "vitest/config";
import type { Reporter } from "vitest/node";

/** Real data sets are not part of a clone. A test that needs one names `../shared` when it skips. */
const isExcused = (reason: string) => reason.includes("../shared") && !existsSync("../shared/data");

/** Says why tests were skipped. CI sets up all else that they need, and so allows no other reason. */
const skips: Reporter = {
  onTestRunEnd(modules) {
    const reasons = new Map<string, number>();
    for (const test of modules.flatMap((module) => [...module.children.allTests("skipped")])) {
      const result = test.result();
      const reason = ("note" in result && result.note) || "not selected, or skipped with no reason";
      reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
    }
    for (const [reason, count] of reasons) console.log(`${count} skipped: ${reason}`);
    if (process.env.SUAVC_NO_SKIPS && ![...reasons.keys()].every(isExcused)) process.exitCode = 1;
  },
};

export const common = {
  env: { ORT_DISABLE_TELEMETRY: "1" },
  reporters: [skips, "default"],
  maxWorkers: "100%",
  testTimeout: 120_000,
  hookTimeout: 120_000,
};

/** These mock nothing and change nothing of their process, so they share one, and load the compiler once. */
const SHARING = "test/{base,language,graph,vision,scoring}/**/*.test.ts";

export default defineConfig({
  test: {
    ...common,
    projects: [
      {
        extends: true,
        test: { name: "apart", include: ["test/**/*.test.ts"], exclude: [SHARING, "test/runtimes/**"] },
      },
      { extends: true, test: { name: "sharing", include: [SHARING], isolate: false } },
    ],
  },
});
