/** `check` and `build` as whole processes. Every shipped spec is timed once, and the slowest are then repeated. */
import { packagePath } from "../../dist/src/system/paths.js";
import { median, readJson } from "./bench.js";

const SLOWEST_REPEATED = 3;

export function commands(bench) {
  const { repeats, only } = bench.options;
  const specs = Object.keys(readJson(packagePath("specs/shipped.json")))
    .map((file) => file.replace(/\.suav$/, ""))
    .filter((spec) => !only || only.includes(spec));
  if (specs.length === 0) return;
  for (const command of ["check", "build"]) {
    const time = (spec) => {
      const output = command === "build" ? ["-o", bench.emptyFolder("built")] : [];
      const began = performance.now();
      bench.run(bench.suavc(command, packagePath(`specs/${spec}.suav`), ...output));
      return (performance.now() - began) / 1000;
    };
    const slowestFirst = (a, b) => median(b.seconds) - median(a.seconds);
    const timings = specs.map((spec) => ({ spec, seconds: [time(spec)] })).sort(slowestFirst);
    for (const { spec, seconds } of timings.slice(0, SLOWEST_REPEATED)) {
      while (seconds.length < repeats) seconds.push(time(spec));
    }
    bench.record(`commands/${command}`, { specs: specs.length, slowest: timings.sort(slowestFirst)[0] });
  }
}
