/** What may be written at the cursor. The editor filters by what has been typed. */
import { CompletionItemKind as ItemKind, type CompletionItem } from "vscode-languageserver";
import { slotsOf, type Slot } from "../language/elaborate/arguments.js";
import { expectedIn } from "../language/elaborate/contract.js";
import { memberAt, type Binding, type Section } from "../language/elaborate/flatten.js";
import { isDeclaration, slotsOfGlobal, type Global } from "../language/elaborate/modules.js";
import { DECLARABLE_TYPES } from "../language/elaborate/types.js";
import { isCapitalised, parametersOf, type Declaration, type Expression } from "../language/syntax/tree.js";
import { cursorAt, type Cursor } from "./cursor.js";
import { documentationOf, signatureOf } from "./describe.js";
import { declarationsIn, specifiersAfter } from "./library.js";
import { calleeOf, nodesOf } from "./mentions.js";
import { rangeOf, type OpenSpec, type View } from "./open-spec.js";

const items = (labels: Iterable<string>, kind: ItemKind): CompletionItem[] =>
  [...labels].map((label) => ({ label, kind }));
const keywords = (...words: string[]) => items(words, ItemKind.Keyword);
const namesOf = (slots: readonly Slot[] = []) => slots.map(({ name }) => name);

function globalItem(label: string, global: Global): CompletionItem {
  return {
    label,
    kind: isCapitalised(label) ? ItemKind.Class : ItemKind.Function,
    detail: signatureOf(label, global),
    documentation: { kind: "markdown", value: documentationOf(global) },
  };
}

class Completer {
  private readonly declaration?: Declaration;
  private readonly view: View;
  private readonly words: readonly string[];

  constructor(
    private readonly spec: OpenSpec,
    private readonly cursor: Cursor,
  ) {
    this.declaration = spec.declarationAt(cursor.start);
    this.view = spec.viewOf(this.declaration);
    this.words = cursor.statement.map(({ image }) => image);
  }

  complete(): CompletionItem[] {
    const { words } = this;
    const [first, last] = [words[0], words.at(-1)];
    if (first === undefined) return this.statementStarts();
    if (first === "from") {
      if (!words.includes("import")) return keywords("import");
      const offered = declarationsIn(words[1]?.slice(1, -1) ?? "", this.spec);
      return offered.filter(({ name }) => !words.includes(name.text)).map((each) => globalItem(each.name.text, each));
    }
    if (first === "detector") return last === "extends" ? this.globals("detectors") : keywords("extends");
    if (first === "override" && !words.includes("=")) return this.overridable();
    if ((first === "def" || first === "block") && /:\[*$/.test(words.join("")) && this.isInParameters()) {
      return items(DECLARABLE_TYPES.keys(), ItemKind.TypeParameter);
    }
    if (last === ".") return this.fields();
    const locals = items([...this.cursor.loopVariables, ...this.locals()], ItemKind.Variable);
    return [...this.argumentNames(), ...locals, ...this.globals("values"), ...keywords("if", "not", "true", "false")];
  }

  private isInParameters(): boolean {
    const { statement } = this.cursor;
    const colon = statement.findLast(({ image }) => image === ":");
    const name = colon && statement[statement.indexOf(colon) - 1];
    const parameters = this.declaration && this.declaration.kind !== "detector" ? parametersOf(this.declaration) : [];
    return parameters.some((parameter) => parameter.name.span.start === name?.startOffset);
  }

  /** What the path leads to from the cursor's section, as far as it leads. */
  private member(path: readonly string[]): Binding | Section | undefined {
    const top = this.view.detector?.top;
    const whole = [...(this.cursor.sections ?? []), ...path];
    return top && whole.length > 0 ? memberAt(top, whole.join(".")) : top;
  }

  private overriddenPath(): string[] {
    const { words } = this;
    const path = words[0] === "override" ? words.slice(1, words.includes("=") ? words.indexOf("=") : undefined) : [];
    return path.filter((word) => word !== ".");
  }

  private statementStarts(): CompletionItem[] {
    if (!this.cursor.sections) return keywords("from", "def", "block", "detector");
    if (this.declaration?.kind !== "detector") return keywords("require", "return");
    const section = this.member([]);
    const absent =
      section?.kind === "section" ? expectedIn(section.path).filter((name) => !section.members.has(name)) : [];
    return [...items(absent, ItemKind.Property), ...keywords("override", "require")];
  }

  private overridable(): CompletionItem[] {
    const owner = this.member(this.overriddenPath());
    const optional = owner?.path === "train" ? expectedIn("train") : [];
    if (owner?.kind === "section") return items([...owner.members.keys(), ...optional], ItemKind.Property);
    return items(namesOf(owner && slotsOfGlobal(calleeOf(owner.value, this.view, this.spec)?.[1])), ItemKind.Field);
  }

  private nodes(): Expression[] {
    return this.declaration ? nodesOf(this.declaration) : [];
  }

  private fields(): CompletionItem[] {
    const dot = this.cursor.statement.at(-1)?.startOffset ?? 0;
    const fields = this.nodes().filter((node) => node.kind === "field");
    const [field] = fields
      .filter(({ name }) => name.span.start > dot)
      .sort((a, b) => a.name.span.start - b.name.span.start);
    if (!field || field.target.span.end > dot) return [];
    const { names, inspection } = this.view;
    const target = names.targetOf(field.target);
    if (target?.kind === "section") return items(target.members.keys(), ItemKind.Field);
    const known = inspection?.valuesOf(field.target).flatMap((value) => inspection.fieldNamesOf(value));
    return items(known ?? [], ItemKind.Field);
  }

  /** An override's value is read where the old one stood. */
  private locals(): string[] {
    const { declaration } = this;
    if (!declaration) return [];
    if (declaration.kind !== "detector") {
      const bindings = declaration.kind === "block" ? declaration.body.filter((line) => line.kind === "equation") : [];
      return [...parametersOf(declaration), ...bindings].map(({ name }) => name.text);
    }
    const path = this.overriddenPath();
    let owner = this.member(path) ?? this.member(path.slice(0, -1)) ?? this.view.detector?.top;
    const names: string[] = [];
    for (; owner; owner = owner.section) if (owner.kind === "section") names.push(...owner.members.keys());
    return names;
  }

  private globals(wanted: "detectors" | "values"): CompletionItem[] {
    const [{ modules }, here] = [this.spec.syntax, this.spec.span(0)];
    return modules.namesAt(here).flatMap((name) => {
      const global = modules.lookUp(name, here) as Global;
      const isDetector = isDeclaration(global) && global.kind === "detector";
      return isDetector === (wanted === "detectors") && global !== this.declaration ? globalItem(name, global) : [];
    });
  }

  /** Those of the surrounding call that are not yet given, by position or by name. */
  private argumentNames(): CompletionItem[] {
    const { bracket, start } = this.cursor;
    if (bracket?.image !== "(" || !["(", ","].includes(this.words.at(-1) ?? "")) return [];
    const { text } = this.spec.source;
    const call = this.nodes()
      .filter((node) => node.kind === "call")
      .find(
        ({ callee }) =>
          callee.span.end <= bracket.startOffset && !text.slice(callee.span.end, bracket.startOffset).trim(),
      );
    if (!call) return [];
    const names = namesOf(slotsOfGlobal(calleeOf(call, this.view, this.spec)?.[1]) ?? this.inputsOf(call.callee));
    const given = call.args.map(({ name, value }, position) => {
      if (name) return name.span.start === start ? undefined : name.text;
      // A value with no text stands for the one that is still to be typed.
      return value.span.start < Math.min(start, value.span.end) ? names[position] : undefined;
    });
    const isNamed = /^\w*\s*:/.test(text.slice(start));
    return names
      .filter((name) => !given.includes(name))
      .map((name) => ({ label: `${name}:`, kind: ItemKind.Field, insertText: isNamed ? name : `${name}: ` }));
  }

  /** Of a layer that is bound to a plain call of a block. */
  private inputsOf(layer: Expression): Slot[] | undefined {
    const target = this.view.names.targetOf(layer);
    const maker = target && "value" in target && target.value && calleeOf(target.value, this.view, this.spec)?.[1];
    return maker && isDeclaration(maker) && maker.kind === "block" ? slotsOf(maker.inputs) : undefined;
  }
}

export function completionsAt(spec: OpenSpec, offset: number): CompletionItem[] {
  const { text } = spec.source;
  const line = text.slice(text.slice(0, offset).lastIndexOf("\n") + 1, offset);
  const specifier = /^\s*from\s*"([^"]*)$/.exec(line)?.[1];
  if (specifier !== undefined) {
    const range = rangeOf(spec.span(offset - specifier.length, offset));
    return specifiersAfter(specifier, spec).map((label) => ({
      label,
      kind: ItemKind.File,
      textEdit: { range, newText: label },
    }));
  }
  const isInTextOrComment = /["#]/.test(line.replace(/"[^"]*"/g, ""));
  if (isInTextOrComment || /(?<![\w.])\d[\w.]*$/.test(line)) return [];

  // The first of two equal names hides the other, and the order is the order of likelihood.
  const seen = new Set(["", ":"]);
  return new Completer(spec, cursorAt(text, offset))
    .complete()
    .filter(({ label }) => seen.size < seen.add(label).size)
    .map((item, rank) => ({ ...item, sortText: String(rank).padStart(4, "0") }));
}
