// What keeping report.html fresh costs a run of scout, and what one refresh costs after 46,000 steps.
// Usage: node bench/report-cost.js DATA [SECONDS]
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readMetricsLog } from "../dist/src/models/runs/metrics-log.js";
import { openRun } from "../dist/src/models/runs/run.js";
import { loadFindings } from "../dist/src/report/findings.js";
import { LiveReport } from "../dist/src/report/live.js";
import { writePage } from "../dist/src/report/page.js";
import { factsOf, viewOf } from "../dist/src/report/view.js";
import { train } from "../dist/src/training/train.js";

const [data, seconds = "180"] = process.argv.slice(2);
const LONG_RUN_STEPS = 46_000;

let spentMs = 0;
for (const name of ["begin", "addStep", "end"]) {
  const method = LiveReport.prototype[name];
  LiveReport.prototype[name] = async function (...args) {
    const began = performance.now();
    await method.apply(this, args);
    spentMs += performance.now() - began;
  };
}

const folder = await mkdtemp(join(tmpdir(), "suavc-report-"));
try {
  const { run, steps } = await train("specs/scout.suav", { data, seconds: Number(seconds), out: join(folder, "run") });
  console.log(`${steps} steps in ${seconds} s: ${spentMs.toFixed(0)} ms, ${(spentMs / seconds / 10).toFixed(2)}%`);

  const [facts, findings, [record]] = [factsOf(await openRun(run)), await loadFindings(run), await readMetricsLog(run)];
  const records = Array.from({ length: LONG_RUN_STEPS }, (_, index) => ({ ...record, step: index + 1 }));
  const began = performance.now();
  await writePage(join(folder, "long.html"), [viewOf(facts, records, findings, true)]);
  console.log(`one refresh at ${LONG_RUN_STEPS} steps: ${(performance.now() - began).toFixed(0)} ms`);
} finally {
  await rm(folder, { recursive: true });
}
