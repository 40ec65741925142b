/** What each override does, found by evaluating the detector once without it. */
import { Report } from "../syntax/diagnostics.js";
import type { Override } from "../syntax/tree.js";
import { expectedIn } from "./contract.js";
import { examine, fingerprint, type Examination } from "./examine.js";
import type { FlatDetector } from "./flatten.js";
import type { Modules } from "./modules.js";
import { attempt } from "./run.js";
import { KIND_NAMES, type Value } from "./values.js";

/** Kinds that can stand in for each other share a name. A list's kind is that of its first item. */
function kindName(value: Value, levels = 4): string {
  if (value.kind === "layer" || value.kind === "function") return KIND_NAMES.layer;
  if (value.kind === "scalar") return KIND_NAMES.number;
  if (value.kind !== "list") return KIND_NAMES[value.kind];
  const first = levels > 0 ? value.items[0]?.known : undefined;
  const item = first && kindName(first, levels - 1);
  if (item === KIND_NAMES.layer) return item;
  return item ? `${KIND_NAMES.list} that holds ${item}` : KIND_NAMES.list;
}

/** An empty list fits any list, and is also the layer that does nothing. */
function areAlike(a: string, b: string): boolean {
  const admits = (open: string, other: string) =>
    open.endsWith(KIND_NAMES.list) && (other.startsWith(open) || other === KIND_NAMES.layer);
  return a === b || admits(a, b) || admits(b, a);
}

function kindAt(path: string, { complete }: Examination): string | undefined {
  // A training setting has a type of its own, which may admit two kinds, as `data` does.
  if (expectedIn("train").some((name) => path === `train.${name}`)) return undefined;
  const value = attempt(() => complete.valueOf(path));
  return value && kindName(value);
}

/** Arguments need no check of their kind here, as their parameters have types. `silent` gets no warning. */
export function checkOverrides(
  examination: Examination,
  flattenWithout: (override: Override, report: Report) => FlatDetector,
  modules: Modules,
  silent?: Override,
): Report {
  const findings = new Report();
  const { detector, run } = examination.deployed;
  const lastAtEachPath = new Map(detector.overrides.map((applied) => [applied.path, applied]));
  let compiled: string | undefined;
  for (const { override, path, inherited } of lastAtEachPath.values()) {
    if (override === silent) continue;
    const report = new Report();
    const other = flattenWithout(override, report);
    if (report.failed) continue;
    const without = examine(other, modules, report);
    const [was, is] = [kindAt(path, without), kindAt(path, examination)];
    if (was && is && !areAlike(was, is)) findings.add(override.value.span, "override-kind", path, was, is);
    else if (!inherited && !report.failed && !run.report.failed) {
      compiled ??= fingerprint(examination);
      if (fingerprint(without) === compiled) findings.add(override.span, "override-no-effect", path);
    }
  }
  return findings;
}
