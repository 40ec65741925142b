/** From a spec's text to a compiled detector. Each stage reports all that it finds before the next begins. */
import { UsageError } from "../../base/errors.js";
import { anchorCount, clip } from "../../graph/boxes/geometry.js";
import { selectBest } from "../../graph/boxes/select.js";
import * as ir from "../../graph/ir/index.js";
import { freeze } from "../../graph/passes/freeze.js";
import type { Size } from "../../vision/size.js";
import type { TrainingPlan } from "../plan.js";
import { Report, type Diagnostic } from "../syntax/diagnostics.js";
import { LIMITS } from "../syntax/limits.js";
import { parseOverride } from "../syntax/parse.js";
import type { Detector, Override, Source } from "../syntax/tree.js";
import { fieldOf } from "./access.js";
import type { CompiledDetector, Deployment, DeploymentOptions, Matcher, TrainingOptions } from "./detector.js";
import { checkWeights, examine, weightsOfOutput, type Examination } from "./examine.js";
import { flatten, memberAt, type FlatDetector } from "./flatten.js";
import { Instance } from "./instance.js";
import { Modules, type ReadImport } from "./modules.js";
import { Names } from "./names.js";
import { checkOverrides } from "./overrides.js";
import { gridsUnder, levelsOf, warnOfLargeAnchors } from "./receptive-field.js";
import { resolvedSource } from "./resolved-source.js";
import { attempt, type Root, type Run } from "./run.js";
import { warnOfStatistics } from "./statistics.js";
import { summarizeLayers } from "./summary.js";
import { kindOf } from "./types.js";
import { TENSOR_KINDS, type Value, type ValueOf } from "./values.js";
import { checkSameWeights, isFrozen } from "./weights.js";

export interface Request {
  readonly entry: Source;
  readonly readImport: ReadImport;
  /** Each is `path = value`. */
  readonly overrides: readonly Source[];
  /** `image.size = WxH`. It comes last, and repeating the spec's own size is no mistake. */
  readonly size?: Source;
}

export type CheckedDetector = CompiledDetector & { readonly warnings: readonly Diagnostic[] };

/** Checks every loaded file. A parent is checked through its children, which may use what it leaves unused. */
function checkNames(modules: Modules, chosen: Detector | undefined, flat: FlatDetector | undefined, report: Report) {
  const names = new Names(modules, report);
  const declarations = modules.all.flatMap(({ file }) => file.declarations);
  const callables = declarations.filter((declaration) => declaration.kind !== "detector");
  const detectors = declarations.filter((declaration) => declaration.kind === "detector");
  const excess = detectors[LIMITS.detectors];
  if (excess) throw report.fatal(excess.name.span, "too-large", "the spec has too many detectors", LIMITS.detectors);

  for (const declaration of callables) names.checkDeclaration(declaration);
  names.checkRecursion(callables);
  const parents = new Set(detectors.map(({ parent }) => parent && modules.lookUp(parent.text, parent.span)));
  for (const detector of detectors) {
    const other = detector !== chosen && flatten(detector, modules, report);
    if (other && !parents.has(detector)) names.checkDetector(other);
  }
  // Last, so that an expression shared with a sibling is left with the meaning that it has here.
  if (flat) names.checkDetector(flat);
  for (const module of modules.all) names.checkImports(module);
  return names;
}

function ensureOption(name: string, value: number, holds: boolean, expected: string): void {
  if (!holds) throw new UsageError(`${name} must be ${expected}, but it is ${value}`);
}

function compiled(examination: Examination, modules: Modules, names: Names): CompiledDetector {
  const { deployed } = examination;
  const { detector, run } = deployed;
  const plan = examination.plan as TrainingPlan | undefined;
  const inputOf = ({ input }: Run) => input as NonNullable<Run["input"]>;
  const weights = weightsOfOutput(examination.output as ValueOf<"detections">);

  function evaluate<T>(root: Root, read: (instance: Instance) => T | undefined): T {
    const report = new Report();
    const result = attempt(() => read(new Instance(detector, modules, root, report)));
    report.throwIfFailed();
    return result as T;
  }

  function rootFor({ size, batch = 1 }: DeploymentOptions): Root {
    ensureOption("the batch", batch, batch === ir.ANY_BATCH || (Number.isInteger(batch) && batch > 0), "1 or more");
    return { size, batch };
  }

  function deployment(options: DeploymentOptions = {}): Deployment {
    return evaluate(rootFor(options), (instance) => {
      const output = instance.output();
      if (!output) return undefined;
      checkSameWeights(weights, weightsOfOutput(output), "all", instance);
      const { threshold = output.rule.threshold, thresholds, nmsIou = output.rule.nmsIou } = options;
      ensureOption("the threshold", threshold, threshold >= 0 && threshold <= 1, "from 0 to 1");
      ensureOption("the NMS IoU", nmsIou, nmsIou >= 0 && nmsIou <= 1, "from 0 to 1");
      const { keep = output.rule.keep } = options;
      ensureOption("the number kept", keep, Number.isInteger(keep) && keep > 0 && keep <= 10_000, "from 1 to 10,000");
      // A target gives several candidates, so they grow with the boxes kept.
      const { candidates = Math.ceil(output.rule.candidates * Math.max(1, keep / output.rule.keep)) } = options;
      ensureOption("the number of candidates", candidates, Number.isInteger(candidates) && candidates > 0, "1 or more");
      const { size } = inputOf(instance.run);
      const rule = { ...output.rule, threshold, thresholds, nmsIou, candidates, keep };
      const dense = { boxes: clip(output.boxes, size), scores: output.scores };
      const selected = selectBest(dense.boxes, dense.scores, size, rule);
      const roots = Object.values(dense);
      const nodes = new Set(ir.topologicalOrder(roots));
      const stages = instance.run.stages.filter(({ result }) => nodes.has(result));
      if (options.raw && stages[0]) {
        const { name, site } = stages[0];
        throw site.error(
          "misused-name",
          name,
          "starts a second stage, which --raw cannot hold",
          "export without --raw",
        );
      }
      const levels = gridsUnder(roots, instance.run).flatMap(levelsOf);
      const earlierStages = stages.flatMap((stage) => stage.dense ?? []);
      const layers = summarizeLayers(instance, roots);
      return { size, anchors: anchorCount(levels), levels, earlierStages, dense, selected, rule, layers };
    });
  }

  function losses(training: TrainingOptions): Record<string, ir.Tensor> {
    const { truthCapacity: capacity } = training;
    ensureOption("the truth's capacity", capacity, Number.isInteger(capacity) && capacity > 0, "1 or more");
    if (plan) {
      const root = { batch: plan.batch / plan.accumulate, size: plan.window, training };
      return freeze(
        evaluate(root, (instance) => instance.losses()),
        ({ name }) => isFrozen(name, plan),
      );
    }
    const { text, span } = detector.name;
    throw new Report().fatal(span, "missing-binding", `to be trained, ${text}`, [["train", "train { loss = ... }"]]);
  }

  function matchers({ size }: { size?: Size } = {}): Matcher[] {
    if (!plan) return [];
    const root = { ...examination.complete.run.root, size: size ?? plan.window };
    return evaluate(root, (instance) => (instance.losses(), instance.run.matchers));
  }

  function probe(path: string, options: DeploymentOptions = {}): ir.Tensor {
    return evaluate(rootFor(options), (instance) => {
      const [first = "", ...fields] = path.split(".");
      if (!memberAt(detector.top, first)) throw new UsageError(`${detector.name.text} has no \`${first}\``);
      const site = instance.siteOf(first);
      const descend = (value: Value, text: string) => fieldOf(value, { text, span: site.span }, site);
      const value = fields.reduce(descend, instance.valueOf(first) as Value);
      return kindOf([...TENSOR_KINDS, "boxes"]).read({ value, site }, `\`${path}\``).tensor;
    });
  }

  return {
    name: detector.name.text,
    classes: run.classes(),
    ...inputOf(run),
    ...(plan && { plan }),
    resolvedSource: () => resolvedSource(detector, names, run.filePaths),
    deployment,
    losses,
    matchers,
    probe,
  };
}

export function elaborate({ entry, readImport, overrides, size }: Request): CheckedDetector {
  const report = new Report();
  const modules = new Modules(readImport, report);
  const detector = modules.load(entry)?.file.declarations.findLast((declaration) => declaration.kind === "detector");
  const sizeOverride = size && parseOverride(size, report);
  const extra = [...overrides.map((source) => parseOverride(source, report)), sizeOverride].flatMap(
    (parsed) => parsed ?? [],
  );
  report.throwIfFailed();

  const flat = detector && flatten(detector, modules, report, extra);
  const names = checkNames(modules, detector, flat, report);
  if (!flat) throw report.fatal({ source: entry, start: 0, end: 0 }, "no-detector", entry.name);
  report.throwIfFailed();

  const examination = examine(flat, modules, report);
  const flattenWithout = (override: Override, into: Report) => flatten(detector, modules, into, extra, override);
  const findings = checkOverrides(examination, flattenWithout, modules, sizeOverride);
  // An override of the wrong kind is the cause of whatever else went wrong.
  findings.throwIfFailed();
  report.throwIfFailed();
  checkWeights(examination, modules);
  report.throwIfFailed();
  const { boxes, scores } = examination.output as ValueOf<"detections">;
  warnOfLargeAnchors(gridsUnder([boxes, scores], examination.deployed.run), findings);
  warnOfStatistics(examination, findings);
  return { ...compiled(examination, modules, names), warnings: findings.diagnostics };
}
