/** The static pass: what every name means, and the mistakes that need no evaluation, in any branch. */
import type { Report } from "../syntax/diagnostics.js";
import { suggest } from "../syntax/problems.js";
import {
  childrenOf,
  expressionsOf,
  isCapitalised,
  nodesIn,
  parametersOf,
  type Block,
  type Declaration,
  type Def,
  type Expression,
  type ExpressionOf,
  type Word,
} from "../syntax/tree.js";
import { pairArguments, slotsOf, type Slot } from "./arguments.js";
import { expectedIn, isReadByCompiler, requiredIn } from "./contract.js";
import { bindingsIn, sectionsIn, type Binding, type FlatDetector, type Section } from "./flatten.js";
import { isDeclaration, slotsOfGlobal, type Module, type Modules } from "./modules.js";
import { DECLARABLE_TYPES } from "./types.js";

/** A parameter, a loop's variable, or a binding in a block. */
interface Local {
  readonly kind: "local";
  readonly name: Word;
  readonly value?: Expression;
}

export type Target = Local | Binding | Section | Declaration;

interface Scope {
  readonly members: ReadonlyMap<string, Local | Binding | Section>;
  readonly section?: Scope;
}

function find(name: string, scope: Scope | undefined): Local | Binding | Section | undefined {
  return scope && (scope.members.get(name) ?? find(name, scope.section));
}

function* namesIn(scope: Scope | undefined, globals: () => Iterable<string>): Iterable<string> {
  for (let inner = scope; inner; inner = inner.section) yield* inner.members.keys();
  yield* globals();
}

export class Names {
  /** What each name, or path into a section, stands for. Built-ins have no entry. */
  private readonly targets = new Map<Expression, Target>();
  /** By file, the global names that it mentions. */
  private readonly globalsUsed = new Set<string>();
  private misspelt = false;

  constructor(
    private readonly modules: Modules,
    private readonly report: Report,
  ) {}

  targetOf(node: Expression): Target | undefined {
    return this.targets.get(node);
  }

  /** What the expressions mention. A section that is named as a whole stands for all its bindings. */
  mentionsIn(expressions: readonly Expression[]): Target[] {
    const nodes = nodesIn(expressions);
    const opened = new Set(nodes.flatMap((node) => (node.kind === "field" ? node.target : [])));
    const targets = nodes.flatMap((node) => {
      const target = this.targets.get(node);
      return target && !(target.kind === "section" && opened.has(node)) ? target : [];
    });
    return [...new Set(targets)].flatMap<Target>((target) => (target.kind === "section" ? bindingsIn(target) : target));
  }

  checkDeclaration(declaration: Def | Block): void {
    const members = new Map<string, Local>();
    const scope = { members };
    const declare = (name: Word, value?: Expression) => {
      if (members.has(name.text)) this.report.add(name.span, "duplicate-name", name.text);
      else members.set(name.text, { kind: "local", name, value });
    };
    this.misspelt = false;
    for (const { name, type, fallback } of parametersOf(declaration)) {
      if (!DECLARABLE_TYPES.has(type.name.text)) {
        this.report.add(type.name.span, "unknown-type", type.name.text, [...DECLARABLE_TYPES.keys()]);
      }
      if (fallback) this.visit(fallback, scope);
      declare(name);
    }
    if (declaration.kind === "block") {
      const { name, body } = declaration;
      if (!isCapitalised(name.text)) {
        this.report.add(name.span, "misused-name", name.text, "makes a layer, so it must start with a capital letter");
      }
      for (const statement of body) if (statement.kind === "equation") declare(statement.name, statement.value);
      for (const statement of body)
        this.visit(statement.kind === "equation" ? statement.value : statement.condition, scope);
    }
    this.visit(declaration.result, scope);

    const owners = new Map([...members.values()].map((local) => [local.value, local]));
    const used = new Set(expressionsOf(declaration).flatMap((node) => this.usesIn([node], owners.get(node))));
    for (const local of members.values()) {
      if (!used.has(local)) this.unused(local.name, local.value ? "binding" : "parameter");
    }
  }

  checkDetector({ name, top }: FlatDetector): void {
    this.misspelt = false;
    const used = new Set<Target>();
    const read = (expressions: readonly Expression[], scope: Section, owner?: Binding) => {
      for (const expression of expressions) this.visit(expression, scope);
      for (const target of this.usesIn(expressions, owner)) used.add(target);
    };
    for (const binding of bindingsIn(top)) read([...binding.earlier, binding.value], binding.section, binding);
    for (const section of sectionsIn(top)) {
      for (const { condition } of section.requirements) read([condition], section);
      const missing = requiredIn(section.path).filter(([required]) => !section.members.has(required));
      const owner = section === top ? name.text : `\`${section.path}\``;
      if (missing.length > 0) this.report.add(section.name.span, "missing-binding", owner, missing);
    }
    this.checkUse(top, used);
    this.checkFixedForms(top);
  }

  /** After every declaration and detector has been checked. */
  checkImports({ source, file }: Module): void {
    const parents = new Set(file.declarations.map((node) => node.kind === "detector" && node.parent?.text));
    for (const { text, span } of file.imports.flatMap(({ names }) => names)) {
      if (!this.globalsUsed.has(`${source.path}\n${text}`) && !parents.has(text)) {
        this.report.add(span, "unused-name", text, "import", []);
      }
    }
  }

  /** Depth first, with its own stack: a chain of declarations may be thousands long. */
  checkRecursion(declarations: readonly (Def | Block)[]): void {
    const open = new Map<Target, boolean>();
    const stack: { caller?: Target; callees: Target[] }[] = [{ callees: [...declarations].reverse() }];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const callee = top.callees.pop();
      if (!callee) {
        if (top.caller) open.set(top.caller, false);
        stack.pop();
      } else if (open.get(callee)) this.report.add(callee.name.span, "recursion", callee.name.text);
      else if (!open.has(callee) && (callee.kind === "def" || callee.kind === "block")) {
        open.set(callee, true);
        stack.push({ caller: callee, callees: this.mentionsIn(expressionsOf(callee)) });
      }
    }
  }

  private usesIn(expressions: readonly Expression[], owner: Target | undefined): Target[] {
    return this.mentionsIn(expressions).filter((target) => target !== owner);
  }

  /** Next to a misspelt mention, an unused name is most likely the same mistake. */
  private unused({ text, span }: Word, what: string, meaningful: readonly string[] = []): void {
    if (!this.misspelt || suggest(text, meaningful)) this.report.add(span, "unused-name", text, what, meaningful);
  }

  private checkUse(section: Section, used: ReadonlySet<Target>): void {
    const absent = expectedIn(section.path).filter((name) => !section.members.has(name));
    for (const [name, member] of section.members) {
      const isUsed = (member.kind === "section" ? bindingsIn(member) : [member]).some((binding) => used.has(binding));
      if (!isUsed && !isReadByCompiler(section.path, name)) {
        this.unused(member.name, member.kind, absent);
      } else if (member.kind === "section") this.checkUse(member, used);
    }
  }

  /** `--size` replaces the argument of `input`, so the call must be in plain sight. */
  private checkFixedForms(top: Section): void {
    const [image, train] = [top.members.get("image"), top.members.get("train")];
    const callee = image?.kind === "binding" && image.value.kind === "call" ? image.value.callee : undefined;
    if (image && (callee?.kind !== "name" || callee.name !== "input" || this.targets.has(callee))) {
      const hint = "for example: image = input(320x256, channels: 1)";
      this.report.add(image.name.span, "misused-name", "image", "must be a call of `input` and nothing more", hint);
    }
    if (train?.kind === "binding") {
      this.report.add(train.name.span, "misused-name", "train", "must be a section", "write `train { ... }`");
    }
  }

  private visit(node: Expression, scope: Scope): void {
    this.targets.delete(node);
    if (node.kind === "name") return this.visitName(node, scope);
    if (node.kind === "for") {
      this.visit(node.over, scope);
      const variable: Local = { kind: "local", name: node.variable };
      return this.visit(node.item, { members: new Map([[node.variable.text, variable]]), section: scope });
    }
    for (const child of childrenOf(node)) this.visit(child, scope);
    if (node.kind === "field") this.visitField(node);
    if (node.kind === "call") this.checkCall(node, scope);
    if (node.kind === "record") {
      const seen = new Set<string>();
      for (const { name } of node.fields) {
        if (seen.has(name.text)) this.report.add(name.span, "duplicate-name", name.text);
        seen.add(name.text);
      }
    }
  }

  private visitName(node: ExpressionOf<"name">, scope: Scope): void {
    const { name, span } = node;
    const local = find(name, scope);
    if (local) return void this.targets.set(node, local);
    const global = this.modules.lookUp(name, span);
    this.globalsUsed.add(`${span.source.path}\n${name}`);
    if (!global) {
      this.misspelt = true;
      this.report.add(
        span,
        "unknown-name",
        name,
        namesIn(scope, () => this.modules.namesAt(span)),
        span.source.name === "--set" ? `text needs quotes that outlast the shell's: --set 'name="text"'` : undefined,
      );
    } else if (isDeclaration(global)) {
      this.targets.set(node, global);
      if (global.kind === "detector")
        this.report.add(span, "misused-name", name, "is a detector, which can only be extended");
    }
  }

  private visitField(node: ExpressionOf<"field">): void {
    const owner = this.targets.get(node.target);
    if (owner?.kind !== "section") return;
    const member = owner.members.get(node.name.text);
    if (member) return void this.targets.set(node, member);
    this.misspelt = true;
    this.report.add(node.name.span, "unknown-field", `\`${owner.path}\``, node.name.text, [...owner.members.keys()]);
  }

  /** The inputs of a layer that is bound to a plain call of a block. */
  private inputsOf(target: Target, scope: Scope): readonly Slot[] | undefined {
    const value = target.kind === "binding" || target.kind === "local" ? target.value : undefined;
    if (value?.kind !== "call" || value.callee.kind !== "name") return undefined;
    if (find(value.callee.name, target.kind === "binding" ? target.section : scope)) return undefined;
    const maker = this.modules.lookUp(value.callee.name, value.callee.span);
    return maker && isDeclaration(maker) && maker.kind === "block" ? slotsOf(maker.inputs) : undefined;
  }

  private checkCall({ callee, args, piped, span }: ExpressionOf<"call">, scope: Scope): void {
    if (callee.kind !== "name") return;
    const local = find(callee.name, scope);
    const global = local ? undefined : this.modules.lookUp(callee.name, callee.span);
    if (piped && global && !isDeclaration(global) && isCapitalised(callee.name)) {
      return this.report.add(span, "unnamed-layer", callee.name);
    }
    const slots = local ? this.inputsOf(local, scope) : slotsOfGlobal(global);
    if (!slots) return;
    pairArguments(
      callee.name,
      slots,
      args,
      ({ value }) => value.span,
      (at, code, ...details) => this.report.add(at ?? span, code, ...details),
    );
  }
}
