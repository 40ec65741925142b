/** The state of one evaluation of a detector, its lazy values, and how it fails. */
import { resolve } from "node:path";
import type { AnchorLevel } from "../../graph/boxes/geometry.js";
import * as ir from "../../graph/ir/index.js";
import type { InputSpec } from "../../vision/model.js";
import type { Size } from "../../vision/size.js";
import { formatPlace, type Label, type Location, type Report } from "../syntax/diagnostics.js";
import { LIMITS } from "../syntax/limits.js";
import type { Code, Details } from "../syntax/problems.js";
import type { Expression, Span } from "../syntax/tree.js";
import type { Dense, Matcher } from "./detector.js";
import type { Value, ValueOf } from "./values.js";

/** Which graph is being built. */
export interface Root {
  readonly batch: number;
  /** In place of the size that `input` gives. */
  readonly size?: Size;
  readonly training?: { readonly truthCapacity: number };
  /** Told the value of each expression, each time that it is evaluated. */
  readonly observe?: (node: Expression, value: Value) => void;
}

/** A call of `anchor_grid`, with the map under each level. */
export interface Grid {
  readonly site: Site;
  readonly tensor: ir.Tensor;
  readonly levels: readonly AnchorLevel[];
  readonly maps: readonly ir.Tensor[];
}

/** A call of `propose`, with what it chose from, or a use of a `RoiAlign`. */
export interface Stage {
  readonly name: string;
  readonly site: Site;
  readonly result: ir.Tensor;
  readonly dense?: Dense;
}

/** Unwinds from an error that is already reported, so whatever depends on it fails in silence. */
class Poisoned extends Error {}
const POISONED = new Poisoned();

/** Gives nothing when `compute` meets an error in the spec. */
export function attempt<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error !== POISONED) throw error;
    return undefined;
  }
}

export class Run {
  /** What each of the detector's own layers gave, each time that it was applied. */
  readonly applied: { readonly owner: string; readonly result: Value }[] = [];
  /** The texts that name files, with their absolute paths. */
  readonly filePaths = new Map<Expression, string>();
  /** Set by `input`. */
  input?: InputSpec;
  /** Set by `input`: the image, then each earlier frame. */
  frames: readonly ValueOf<"map">[] = [];
  readonly grids: Grid[] = [];
  readonly stages: Stage[] = [];
  readonly poolings: { readonly site: Site; readonly result: ir.Tensor }[] = [];
  readonly matchers: Matcher[] = [];
  /** Closed while `output` is evaluated for deployment. */
  trainIsOpen: boolean;
  samplers = 0;
  dropouts = 0;
  readonly variables = new Map<string, ir.Tensor>();
  private readonly spent = { steps: 0, anchors: 0, weights: 0 };
  private depth = 0;
  private exhausted = false;

  constructor(
    readonly root: Root,
    readonly report: Report,
    readonly classes: () => readonly string[],
  ) {
    this.trainIsOpen = root.training !== undefined;
  }

  spend(what: "steps" | "anchors" | "weights", amount: number, site: Site): void {
    this.spent[what] += amount;
    if (this.spent[what] > LIMITS[what]) throw this.exhaust(site, `the spec expands to too many ${what}`, LIMITS[what]);
  }

  /** Every recursion of the evaluator passes through here, which bounds both its time and its stack. */
  step<T>(site: Site, compute: () => T): T {
    if (this.exhausted) throw POISONED;
    this.spend("steps", 1, site);
    if (this.depth >= LIMITS.depth) throw this.exhaust(site, "too many values wait on one another", LIMITS.depth);
    this.depth++;
    try {
      return compute();
    } finally {
      this.depth--;
    }
  }

  private exhaust(site: Site, what: string, limit: number): Error {
    if (this.exhausted) return POISONED;
    this.exhausted = true;
    return site.error("too-large", what, limit);
  }

  /** One node for each name, however often its layer is applied. */
  variable(declaration: ir.Variable, site: Site): ir.Tensor {
    const { name, shape } = declaration;
    const known = this.variables.get(name);
    if (known && !ir.sameShape(known.shape, shape)) {
      throw site.error("shared-layer-mismatch", name, known.shape.join("x"), shape.join("x"));
    }
    if (known) return known;
    this.spend("weights", ir.elementCount(shape), site);
    const tensor = ir.variable(declaration);
    this.variables.set(name, tensor);
    return tensor;
  }

  filePath({ value, literal }: ValueOf<"text">): string {
    const path = resolve(literal.span.source.directory, value);
    this.filePaths.set(literal, path);
    return path;
  }
}

/** A call of a def or block that is under way. */
export interface Frame {
  readonly name: string;
  readonly caller: Site;
  readonly layer?: string;
}

const MOST_CALLS_SHOWN = 8;

/** A place in the source, as reached in one run through one chain of calls. */
export class Site {
  constructor(
    readonly run: Run,
    readonly span: Span,
    readonly frame?: Frame,
    /** The built-in layer being made or applied here. */
    private readonly layer?: string,
    private readonly labels?: readonly Label[],
  ) {}

  at(span: Span): Site {
    return new Site(this.run, span, this.frame, this.layer);
  }

  inLayer(path: string | undefined): Site {
    return new Site(this.run, this.span, this.frame, path);
  }

  labelled(...labels: readonly (readonly [Site, string])[]): Site {
    const marks = labels.map(([{ span }, text]) => ({ span, text }));
    return new Site(this.run, this.span, this.frame, this.layer, marks);
  }

  /** Reports an error, and gives what to throw. */
  error<C extends Code>(code: C, ...details: Details<C>): Error {
    this.run.report.add(this.location(), code, ...details);
    return POISONED;
  }

  location(): Location {
    const frames: Frame[] = [];
    for (let frame = this.frame; frame; frame = frame.caller.frame) frames.push(frame);
    const spans = [this.span, ...frames.map(({ caller }) => caller.span)];
    const shown = spans.find(({ source }) => !source.shipped) ?? this.span;
    const layer = this.layer ?? frames.find((frame) => frame.layer)?.layer;
    const notes = () => [
      ...(layer ? [`layer: ${layer}`] : []),
      ...(shown === this.span ? [] : (this.labels ?? []).map(({ text }) => `given: ${text}`)),
      ...frames.slice(0, MOST_CALLS_SHOWN).map(({ name, caller }, index) => {
        return `in ${name} at ${formatPlace(spans[index] ?? shown)}, called from ${formatPlace(caller.span)}`;
      }),
    ];
    return { ...shown, notes, labels: shown === this.span ? this.labels : undefined };
  }
}

/** A value that is computed when first needed, and once. */
export class Lazy {
  private state: "waiting" | "running" | "failed" | Value = "waiting";

  constructor(private readonly compute: () => Value) {}

  /** The value, if something has already needed it. */
  get known(): Value | undefined {
    return typeof this.state === "string" ? undefined : this.state;
  }

  force(site: Site): Value {
    if (this.state === "running") throw site.error("circular-value");
    if (this.state === "failed") throw POISONED;
    if (this.state !== "waiting") return this.state;
    this.state = "running";
    try {
      return (this.state = this.compute());
    } catch (error) {
      this.state = "failed";
      throw error;
    }
  }
}

export function partsOf(value: Value): Iterable<Lazy> {
  if (value.kind === "list") return value.items;
  return value.kind === "record" ? value.fields.values() : [];
}

/** The values and everything inside them that `open` gives, each once: a lazy list may hold itself. */
export function valuesWithin(values: readonly Value[], open: (part: Lazy) => Value | undefined): Value[] {
  const found = new Set(values);
  for (const value of found) {
    for (const part of partsOf(value)) {
      const inner = open(part);
      if (inner) found.add(inner);
    }
  }
  return [...found];
}
