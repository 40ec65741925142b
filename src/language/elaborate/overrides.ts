/** What each override does, found by evaluating the detector without it. */
import { isDeepStrictEqual } from "node:util";
import * as ir from "../../graph/ir/index.js";
import type { TrainingPlan } from "../plan.js";
import { Report } from "../syntax/diagnostics.js";
import type { Override } from "../syntax/tree.js";
import { expectedIn } from "./contract.js";
import { examine, trainingRoot, type Examination } from "./examine.js";
import type { FlatDetector } from "./flatten.js";
import { Instance } from "./instance.js";
import type { Modules } from "./modules.js";
import { attempt, type Site } from "./run.js";
import { KIND_NAMES, type Value, type ValueOf } from "./values.js";

/** Kinds that can stand in for each other share a name. A list's kind is that of its first item. */
function kindName(value: Value, site: Site, levels = 4): string {
  if (value.kind === "layer" || value.kind === "function") return KIND_NAMES.layer;
  if (value.kind === "scalar" || value.kind === "auto") return KIND_NAMES.number;
  if (value.kind !== "list") return KIND_NAMES[value.kind];
  const first = levels > 0 ? attempt(() => value.items[0]?.force(site)) : undefined;
  const item = first && kindName(first, site, levels - 1);
  if (item === KIND_NAMES.layer) return item;
  return item ? `${KIND_NAMES.list} that holds ${item}` : KIND_NAMES.list;
}

/** An empty list fits any list, and is also the layer that does nothing. */
function areAlike(a: string, b: string): boolean {
  const admits = (open: string, other: string) =>
    open.endsWith(KIND_NAMES.list) && (other.startsWith(open) || other === KIND_NAMES.layer);
  return a === b || admits(a, b) || admits(b, a);
}

function kindAt(path: string, instance: Instance): string | undefined {
  const value = attempt(() => instance.valueOf(path));
  return value && kindName(value, instance.siteOf(path));
}

const settingsOf = (node: ir.Tensor) => (node.op === "constant" ? node.attrs : JSON.stringify(node.attrs));

function sameGraphs(these: Record<string, ir.Tensor>, those: Record<string, ir.Tensor>): boolean {
  if (!isDeepStrictEqual(Object.keys(these), Object.keys(those))) return false;
  const pairs = Object.entries(these).map(([name, node]) => [node, ir.named(those, name)] as const);
  const matched = new Map<ir.Tensor, ir.Tensor>();
  for (const [a, b] of pairs) {
    if (matched.get(a) === b) continue;
    if (matched.has(a) || a.op !== b.op || a.dtype !== b.dtype || a.inputs.length !== b.inputs.length) return false;
    if (!isDeepStrictEqual(settingsOf(a), settingsOf(b))) return false;
    matched.set(a, b);
    a.inputs.forEach((operand, index) => pairs.push([operand, b.inputs[index] as ir.Tensor]));
  }
  return true;
}

/** A detector without one override. Each graph costs as much as checking a spec, so none is built until it is asked for. */
class Variant {
  private readonly deployed: Instance;
  private readonly plan?: Partial<TrainingPlan>;

  constructor(
    private readonly detector: FlatDetector,
    private readonly modules: Modules,
  ) {
    this.deployed = new Instance(detector, modules, { batch: ir.ANY_BATCH }, new Report());
    attempt(() => this.deployed.valueOf("image"));
    this.plan = detector.top.members.has("train") ? this.deployed.plan() : undefined;
  }

  /** A fresh one each time, as random draws are numbered in the order of evaluation. */
  complete(): Instance {
    if (!this.plan) return this.deployed;
    const instance = new Instance(this.detector, this.modules, trainingRoot(this.plan), new Report());
    attempt(() => instance.valueOf("image"));
    return instance;
  }

  /** The cheapest comparison comes first. `output` cannot read what is in `train`. */
  compilesAlike({ deployed, output, plan, losses }: Examination, path: string): boolean {
    const settings = ({ run }: Instance, plan: unknown) => JSON.stringify([attempt(run.classes), run.input, plan]);
    if (settings(this.deployed, this.plan) !== settings(deployed, plan)) return false;
    if (!path.startsWith("train.")) {
      const [mine, { boxes, scores, rule }] = [this.deployed.output(), output as ValueOf<"detections">];
      if (!mine || !isDeepStrictEqual(mine.rule, rule)) return false;
      if (!sameGraphs({ boxes: mine.boxes, scores: mine.scores }, { boxes, scores })) return false;
    }
    if (plan && !sameGraphs(this.complete().losses(), losses)) return false;
    // An override that mends an error, such as a failed requirement, has had an effect.
    const report = new Report();
    examine(this.detector, this.modules, report);
    return !report.failed;
  }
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
  for (const { override, path, inherited } of lastAtEachPath.values()) {
    // A training setting has a type of its own, which may admit two kinds, as `data` does.
    const isSetting = expectedIn("train").some((name) => path === `train.${name}`);
    const is = isSetting ? undefined : kindAt(path, examination.complete);
    const mayWarn = !inherited && !run.report.failed;
    if (override === silent || !(is || mayWarn)) continue;
    const report = new Report();
    const other = flattenWithout(override, report);
    if (report.failed) continue;
    const without = new Variant(other, modules);
    const was = is && kindAt(path, without.complete());
    if (was && !areAlike(was, is)) findings.add(override.value.span, "override-kind", path, was, is);
    else if (mayWarn && without.compilesAlike(examination, path))
      findings.add(override.span, "override-no-effect", path);
  }
  return findings;
}
