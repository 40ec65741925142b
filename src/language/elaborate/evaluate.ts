/**
 * The demand-driven evaluator. Bindings, list items and record fields wait until they are needed.
 * A `place` travels from a binding down to the layers made there, and names their weights.
 */
import {
  isCapitalised,
  type Block,
  type Def,
  type Expression,
  type ExpressionOf,
  type Parameter,
  type Requirement,
} from "../syntax/tree.js";
import { fieldOf, itemOf } from "./access.js";
import { slotsOf } from "./arguments.js";
import { pairGiven } from "./builtins/define.js";
import { joinPath } from "./flatten.js";
import { isDeclaration, type Modules } from "./modules.js";
import { binary, unary } from "./operators.js";
import { Lazy, Site, type Frame, type Run } from "./run.js";
import { bool, DECLARABLE_TYPES, kindOf, listOf, type Type } from "./types.js";
import { describe, isTensor, type Apply, type Given, type Operand, type Place, type Value } from "./values.js";

export interface Scope {
  readonly names: ReadonlyMap<string, Lazy>;
  readonly outer?: Scope;
  readonly frame?: Frame;
}

function within(place: Place | undefined, part: string | number): Place | undefined {
  return place && { ...place, path: joinPath(place.path, part) };
}

function typeOf({ type: { name, lists } }: Parameter, site: Site): Type<unknown> {
  let type = DECLARABLE_TYPES.get(name.text);
  if (!type) throw site.at(name.span).error("unknown-type", name.text, []);
  for (let depth = 0; depth < lists; depth++) type = listOf(type);
  return type;
}

export class Evaluator {
  constructor(
    private readonly modules: Modules,
    private readonly run: Run,
  ) {}

  evaluate(node: Expression, scope: Scope, place?: Place): Value {
    const site = new Site(this.run, node.span, scope.frame);
    const value = this.run.step(site, () => this.compute(node, scope, site, place));
    this.run.root.observe?.(node, value);
    return value;
  }

  require({ condition, message }: Requirement, scope: Scope): void {
    const operand = this.operand(condition, scope);
    if (!bool.read(operand, "a requirement")) throw operand.site.error("requirement-failed", message);
  }

  private operand(node: Expression, scope: Scope): Operand {
    return { value: this.evaluate(node, scope), site: new Site(this.run, node.span, scope.frame) };
  }

  private later(node: Expression, scope: Scope, place?: Place): Lazy {
    return new Lazy(() => this.evaluate(node, scope, place));
  }

  private compute(node: Expression, scope: Scope, site: Site, place?: Place): Value {
    switch (node.kind) {
      case "number":
        return { kind: "number", value: node.value };
      case "bool":
        return { kind: "bool", value: node.value };
      case "text":
        return { kind: "text", value: node.value, literal: node };
      case "size":
        return { kind: "size", value: { width: node.width, height: node.height } };
      case "duration":
        return { kind: "duration", value: { count: node.count, unit: node.unit } };
      case "name":
        return this.lookUp(node.name, scope, site);
      case "list":
        this.run.spend("steps", node.items.length, site);
        return { kind: "list", place, items: node.items.map((item, at) => this.later(item, scope, within(place, at))) };
      case "for":
        return this.loop(node, scope, site, place);
      case "record": {
        this.run.spend("steps", node.fields.length, site);
        const fields = node.fields.map(
          ({ name, value }) => [name.text, this.later(value, scope, within(place, name.text))] as const,
        );
        return { kind: "record", fields: new Map(fields) };
      }
      case "if":
        return this.evaluate(this.holds(node.condition, scope) ? node.yes : node.no, scope, place);
      case "unary":
        return unary(node.operator, this.operand(node.operand, scope), site);
      case "binary": {
        const left = this.operand(node.left, scope);
        const settled = left.value.kind === "bool" && node.operator === (left.value.value ? "or" : "and");
        return settled ? left.value : binary(node.operator, left, this.operand(node.right, scope), site);
      }
      case "field":
        return fieldOf(this.evaluate(node.target, scope), node.name, site);
      case "index":
        return itemOf(this.operand(node.target, scope), this.operand(node.index, scope), site);
      case "call": {
        const args = node.args.map(({ name, value }) => ({ name, ...this.operand(value, scope) }));
        return this.apply(this.evaluate(node.callee, scope), args, site, place);
      }
    }
  }

  private holds(condition: Expression, scope: Scope): boolean {
    const operand = this.operand(condition, scope);
    if (!isTensor(operand.value)) return bool.read(operand, "the condition");
    const hint = "`if` runs at compile time; where(condition, yes, no) chooses element by element";
    throw operand.site.error("wrong-type", "the condition", "true or false", describe(operand.value), hint);
  }

  private loop(node: ExpressionOf<"for">, outer: Scope, site: Site, place?: Place): Value {
    const over = kindOf(["list"], "a list, such as range(3)").read(
      this.operand(node.over, outer),
      "what `for` runs over",
    );
    this.run.spend("steps", over.items.length, site);
    const items = over.items.map((item, index) => {
      const scope = { names: new Map([[node.variable.text, item]]), outer, frame: outer.frame };
      return this.later(node.item, scope, within(place, index));
    });
    return { kind: "list", items, place };
  }

  private lookUp(name: string, scope: Scope, site: Site): Value {
    for (let inner: Scope | undefined = scope; inner; inner = inner.outer) {
      const found = inner.names.get(name);
      if (found) return found.force(site);
    }
    const global = this.modules.lookUp(name, site.span);
    if (global && !isDeclaration(global)) return global.value(name, site);
    if (!global || global.kind === "detector") throw site.error("unknown-name", name, []);
    return { kind: "function", name, apply: global.kind === "def" ? this.def(global) : this.block(global) };
  }

  private apply(callee: Value, args: readonly Given[], site: Site, place?: Place): Value {
    if (callee.kind === "function") return callee.apply(args, site, place);
    if (callee.kind === "list") return this.run.step(site, () => this.applyInOrder(callee.items, args, site));
    if (callee.kind !== "layer") throw site.error("not-callable", describe(callee));
    const result = callee.apply(args, site);
    if (callee.place.owner) this.run.applied.push({ owner: callee.place.owner, result });
    return result;
  }

  private applyInOrder(items: readonly Lazy[], args: readonly Given[], site: Site): Value {
    const input = pairGiven("a list of layers", [{ name: "x", required: true }], args, site).get("x") as Given;
    this.run.spend("steps", items.length, site);
    const stages = items.map((item) => item.force(site));
    const { applied } = this.run;
    const before = applied.length;
    const result = stages.reduce((value, stage) => this.apply(stage, [{ value, site: input.site }], site), input.value);
    // Of a layer that is a list, only the last stage's result is its output.
    for (const last of new Map(applied.splice(before).map((entry) => [entry.owner, entry])).values())
      applied.push(last);
    return result;
  }

  /** Checks the arguments, and fills in defaults, which may use the parameters before them. */
  private bind(parameters: readonly Parameter[], args: readonly Given[], frame: Frame, outer?: Scope): Scope {
    const { name: callee, caller } = frame;
    this.run.spend("steps", parameters.length, caller);
    const paired = pairGiven(callee, slotsOf(parameters), args, caller);
    const names = new Map<string, Lazy>();
    const scope = { names, outer, frame };
    for (const parameter of parameters) {
      const { name, fallback } = parameter;
      const operand = paired.get(name.text) ?? this.operand(fallback as Expression, scope);
      typeOf(parameter, caller).read(operand, `\`${name.text}\` of \`${callee}\``);
      names.set(name.text, new Lazy(() => operand.value));
    }
    return scope;
  }

  private def({ name: { text: name }, parameters, result }: Def): Apply {
    return (args, caller, offered) => {
      const place = isCapitalised(name) ? offered : undefined;
      return this.evaluate(result, this.bind(parameters, args, { name, caller }), place);
    };
  }

  private block({ name: { text: name }, parameters, inputs, body, result }: Block): Apply {
    return (settings, madeAt, place) => {
      if (!place) throw madeAt.error("unnamed-layer", name);
      const configured = this.bind(parameters, settings, { name, caller: madeAt, layer: place.path });
      const apply: Apply = (args, caller) => {
        const frame = { name, caller, layer: place.path };
        const names = new Map<string, Lazy>();
        const scope = { names, outer: this.bind(inputs, args, frame, configured), frame };
        this.run.spend("steps", body.length, caller);
        for (const statement of body) {
          if (statement.kind !== "equation") continue;
          const { text } = statement.name;
          names.set(text, this.later(statement.value, scope, { path: joinPath(place.path, text) }));
        }
        for (const statement of body) if (statement.kind === "require") this.require(statement, scope);
        return this.evaluate(result, scope);
      };
      return { kind: "layer", name, place, apply };
    };
  }
}
