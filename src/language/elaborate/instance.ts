/** A detector being evaluated for one root, and the reading of the bindings that the compiler needs. */
import * as ir from "../../graph/ir/index.js";
import type { DefaultData, TrainingPlan } from "../plan.js";
import type { Report } from "../syntax/diagnostics.js";
import type { Requirement } from "../syntax/tree.js";
import { asReal } from "./broadcast.js";
import { Evaluator, type Scope } from "./evaluate.js";
import { bindingsIn, memberAt, type Binding, type FlatDetector, type Section } from "./flatten.js";
import type { Modules } from "./modules.js";
import { attempt, Lazy, Run, Site, valuesWithin, type Root } from "./run.js";
import {
  checked,
  durationFrom,
  fraction,
  kindOf,
  layerPath,
  listOf,
  numberWhere,
  optional,
  pixels,
  setting,
  whole,
  type Type,
} from "./types.js";
import type { Value, ValueOf } from "./values.js";

const className = checked("text", "a name in quotes", ({ value }) => (value.trim() === "" ? undefined : value));

const classNames: Type<string[]> = {
  read(operand, what) {
    const names = listOf(className, 1).read(operand, what);
    const seen = new Set<string>();
    const repeated = names.find((name) => seen.size === seen.add(name).size);
    if (repeated !== undefined) throw operand.site.error("duplicate-name", repeated);
    return names;
  },
};

const defaultData: Type<DefaultData> = {
  read(operand, what) {
    const value = kindOf(["text", "synthetic"], "a folder's name in quotes, or `synthetic()`").read(operand, what);
    const { run, span } = operand.site;
    return value.kind === "text"
      ? { kind: "folder", path: run.filePath(value) }
      : { kind: "synthetic", declaredIn: span.source.path };
  },
};

const lossTerm = kindOf(["scalar", "number"], "one value for the batch, such as `sum` or `mean` gives");

export class Instance {
  readonly run: Run;
  private readonly evaluator: Evaluator;
  private readonly values = new Map<Binding | Section, Lazy>();
  private readonly requirements: { requirement: Requirement; scope: Scope; path: string }[] = [];
  private classList?: readonly string[];

  constructor(
    readonly detector: FlatDetector,
    modules: Modules,
    root: Root,
    report: Report,
  ) {
    this.run = new Run(root, report, () => (this.classList ??= this.read("classes", classNames)));
    this.evaluator = new Evaluator(modules, this.run);
    this.open(detector.top);
  }

  private open(section: Section, outer?: Scope): Value {
    const names = new Map<string, Lazy>();
    const scope = { names, outer };
    for (const [name, member] of section.members) {
      const { path } = member;
      const inner = member.kind === "section" && this.open(member, scope);
      const compute = () => inner || this.evaluator.evaluate((member as Binding).value, scope, { path, owner: path });
      const lazy = path === "train" ? new TrainSection(compute) : new Lazy(compute);
      names.set(name, lazy);
      this.values.set(member, lazy);
    }
    for (const requirement of section.requirements) this.requirements.push({ requirement, scope, path: section.path });
    return { kind: "record", fields: names };
  }

  /** Where the binding's value is written, or else the detector's name. */
  siteOf(path: string): Site {
    const member = memberAt(this.detector.top, path);
    return new Site(this.run, member?.kind === "binding" ? member.value.span : (member ?? this.detector).name.span);
  }

  valueOf(path: string): Value | undefined {
    const member = memberAt(this.detector.top, path);
    return member && this.values.get(member)?.force(this.siteOf(path));
  }

  /** A required binding is missing only for an editor, which evaluates what the static pass would refuse. */
  read<T>(path: string, type: Type<T>): T {
    const value = this.valueOf(path);
    if (value) return type.read({ value, site: this.siteOf(path) }, `\`${path}\``);
    if (type.fallback) return type.fallback.value;
    throw this.siteOf(path).error("missing-argument", this.detector.name.text, path);
  }

  /** Checks the requirements inside `train`, or those outside it. */
  checkRequirements(inTrain: boolean): void {
    for (const { requirement, scope, path } of this.requirements) {
      if (/^train\b/.test(path) === inTrain) attempt(() => this.evaluator.require(requirement, scope));
    }
  }

  /** Evaluates what the roots did not need, so that a mistake there is not left for an override to find. */
  forceEverything(bindings = bindingsIn(this.detector.top)): void {
    for (const { path } of bindings) {
      const [site, value] = [this.siteOf(path), attempt(() => this.valueOf(path))];
      if (value) valuesWithin([value], (part) => attempt(() => this.run.step(site, () => part.force(site))));
    }
  }

  output(): ValueOf<"detections"> | undefined {
    attempt(this.run.classes);
    attempt(() => this.valueOf("image"));
    this.checkRequirements(false);
    return attempt(() => this.read("output", kindOf(["detections"])));
  }

  /** Every setting is read even after one fails. Those that failed are undefined. */
  plan(): Partial<TrainingPlan> {
    this.run.trainIsOpen = true;
    const read = <T>(name: string, type: Type<T>) => attempt(() => this.read(`train.${name}`, type));
    const data = read("data", optional(defaultData));
    const batch = read("batch", whole(1, 4096));
    const divides = (parts: number) => Number.isInteger(parts) && parts > 0 && (batch ?? parts) % parts === 0;
    return {
      batch,
      accumulate: read(
        "accumulate",
        optional(numberWhere(`a whole number that divides the batch, ${batch}`, divides), 1),
      ),
      length: read("length", durationFrom("above zero")),
      optimizer: read("optimizer", setting("optimizer")),
      schedule: read("schedule", optional(setting("schedule"), { kind: "constant" })),
      average: read("average", optional(fraction, 0)),
      init: read("init", optional(listOf(setting("pretrained")), [])),
      freeze: read("freeze", optional(listOf(layerPath), [])),
      augment: read("augment", optional(setting("augmentation"), { kind: "online", transforms: [] })),
      window: read("crop", optional(pixels)) ?? this.run.input?.size,
      focus: read("focus", optional(fraction, 0.5)),
      ...(data && { data }),
    };
  }

  /** The terms that could be evaluated. A plain number switches a term off. */
  losses(): Record<string, ir.Tensor> {
    attempt(() => this.valueOf("image"));
    const loss = attempt(() => this.valueOf("train.loss"));
    if (!loss) return {};
    const terms = loss.kind === "record" ? [...loss.fields] : [["loss", new Lazy(() => loss)] as const];
    const entries = terms.flatMap(([name, lazy]) => {
      const site = this.siteOfTerm(name);
      const term = attempt(() => lossTerm.read({ value: lazy.force(site), site }, `the loss \`${name}\``));
      return term ? [[name, term.kind === "number" ? ir.scalar(term.value) : asReal(term.tensor)] as const] : [];
    });
    return Object.fromEntries(entries);
  }

  siteOfTerm(name: string): Site {
    const path = `train.loss.${name}`;
    return this.siteOf(memberAt(this.detector.top, path) ? path : "train.loss");
  }
}

class TrainSection extends Lazy {
  override force(site: Site): Value {
    if (!site.run.trainIsOpen) throw site.error("training-only", "`train`");
    return super.force(site);
  }
}
