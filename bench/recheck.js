// How long the language server takes over a spec after one keystroke: its diagnostics, then its inlay hints.
// Nothing is kept from one round to the next. CPU time counts every thread, the garbage collector's too.
// Usage: node bench/recheck.js [SPEC] [ROUNDS]
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { inlayHints } from "../dist/src/editor/hover.js";
import { OpenSpec } from "../dist/src/editor/open-spec.js";
import { packagePath } from "../dist/src/system/paths.js";

const LIMIT_MS = 200;
const [path = packagePath("specs/gc-faster-rcnn.suav"), rounds = 15] = process.argv.slice(2);
const text = readFileSync(path, "utf8");

function cpuMilliseconds(work) {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const times = { diagnostics: [], hints: [] };
for (let round = 0; round < rounds; round++) {
  const spec = new OpenSpec(pathToFileURL(path).href, `${text}# ${round}\n`, () => undefined);
  times.diagnostics.push(cpuMilliseconds(() => spec.diagnostics));
  times.hints.push(cpuMilliseconds(() => inlayHints(spec)));
  if (spec.diagnostics.some(({ severity }) => severity === "error")) throw new Error(`${path} has errors`);
}

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
for (const [name, values] of Object.entries(times)) {
  console.log(`${name}: median ${median(values).toFixed(0)} ms of CPU, first ${values[0].toFixed(0)} ms`);
}
if (median(times.diagnostics) >= LIMIT_MS) {
  console.error(`rechecking takes more than ${LIMIT_MS} ms`);
  process.exitCode = 1;
}
