/** Works a detector's parents and overrides into one tree of sections and bindings. */
import type { Report } from "../syntax/diagnostics.js";
import { LIMITS } from "../syntax/limits.js";
import type { Detector, Expression, ExpressionOf, Member, Override, Requirement, Word } from "../syntax/tree.js";
import { expectedIn } from "./contract.js";
import { isDeclaration, slotsOfGlobal, type Modules } from "./modules.js";

export interface Binding {
  readonly kind: "binding";
  readonly name: Word;
  readonly path: string;
  readonly section: Section;
  value: Expression;
  /** What overrides replaced. A mention there still counts as a use. */
  readonly earlier: Expression[];
}

export interface Section {
  readonly kind: "section";
  readonly name: Word;
  /** Empty for the detector itself. */
  readonly path: string;
  readonly section?: Section;
  readonly members: Map<string, Binding | Section>;
  readonly requirements: Requirement[];
}

export interface AppliedOverride {
  readonly override: Override;
  readonly path: string;
  /** Written in a parent, not in the detector or on the command line. */
  readonly inherited: boolean;
}

export interface FlatDetector {
  readonly name: Word;
  readonly top: Section;
  readonly overrides: readonly AppliedOverride[];
}

export const joinPath = (prefix: string, name: string | number): string => (prefix ? `${prefix}.${name}` : `${name}`);

export function sectionsIn(section: Section): Section[] {
  return [
    section,
    ...[...section.members.values()].flatMap((inner) => (inner.kind === "section" ? sectionsIn(inner) : [])),
  ];
}

export function bindingsIn(section: Section): Binding[] {
  return [...section.members.values()].flatMap((member) => (member.kind === "section" ? bindingsIn(member) : member));
}

export function memberAt(top: Section, path: string): Binding | Section | undefined {
  const descend = (owner: Binding | Section | undefined, name: string) =>
    owner?.kind === "section" ? owner.members.get(name) : undefined;
  return path.split(".").reduce(descend, top);
}

function newSection(name: Word, section?: Section): Section {
  const path = section ? joinPath(section.path, name.text) : "";
  return { kind: "section", name, path, section, members: new Map(), requirements: [] };
}

function bind(section: Section, name: Word, value: Expression): void {
  const path = joinPath(section.path, name.text);
  section.members.set(name.text, { kind: "binding", name, path, section, value, earlier: [] });
}

function isBound(name: string, section: Section | undefined): boolean {
  return section !== undefined && (section.members.has(name) || isBound(name, section.section));
}

/** The oldest ancestor first. */
function lineageOf(detector: Detector, modules: Modules, report: Report): Detector[] {
  const lineage = [detector];
  for (let name = detector.parent; name; name = lineage[0]?.parent) {
    const parent = modules.lookUp(name.text, name.span);
    if (!parent) throw report.fatal(name.span, "unknown-name", name.text, modules.namesAt(name.span));
    if (!isDeclaration(parent) || parent.kind !== "detector") {
      throw report.fatal(name.span, "misused-name", name.text, "is not a detector, so it cannot be extended");
    }
    if (lineage.includes(parent)) throw report.fatal(name.span, "recursion", name.text);
    lineage.unshift(parent);
  }
  return lineage;
}

class Flattener {
  readonly top: Section;
  readonly overrides: AppliedOverride[] = [];
  private memberCount = 0;

  constructor(
    private readonly detector: Detector,
    private readonly modules: Modules,
    private readonly report: Report,
  ) {
    this.top = newSection(detector.name);
  }

  /** Adds one declaration's members, and gives its overrides, which wait until all are in place. */
  merge(members: readonly Member[], section: Section): [Override, Section][] {
    const written = new Set<string>();
    return members.flatMap((member): [Override, Section][] => {
      if (member.kind === "require") {
        section.requirements.push(member);
        return [];
      }
      const name = member.kind === "override" ? member.path.map(({ text }) => text).join(".") : member.name.text;
      const span = member.kind === "override" ? member.span : member.name.span;
      const key = member.kind === "override" ? `override ${name}` : name;
      const existing = section.members.get(key);
      const reopens = existing?.kind === "section" && member.kind === "section";
      if (written.has(key) || (existing && !reopens)) {
        const hint = `to change the parent's, write \`override ${name} = ...\``;
        this.report.add(span, "duplicate-name", name, written.has(key) ? undefined : hint);
        return [];
      }
      written.add(key);
      if (++this.memberCount > LIMITS.members) {
        throw this.report.fatal(span, "too-large", "the detector has too many bindings", LIMITS.members);
      }
      if (member.kind === "override") return [[member, section]];
      if (member.kind === "equation") {
        bind(section, member.name, member.value);
        return [];
      }
      const inner = reopens ? existing : newSection(member.name, section);
      section.members.set(name, inner);
      return this.merge(member.members, inner);
    });
  }

  apply(override: Override, from: Section, inherited: boolean): void {
    if (this.overrides.length >= LIMITS.overrides) {
      throw this.report.fatal(override.span, "too-large", "the detector has too many overrides", LIMITS.overrides);
    }
    const path = joinPath(from.path, override.path.map(({ text }) => text).join("."));
    this.overrides.push({ override, path, inherited });
    const unknown = (word: Word, known: readonly string[]) =>
      this.report.add(word.span, "unknown-override", this.detector.name.text, path, word.text, known);

    let target: Binding | Section = from;
    for (const [index, word] of override.path.entries()) {
      const isLast = index === override.path.length - 1;
      if (target.kind === "binding") {
        const names = this.argumentNames(target);
        if (!names.includes(word.text)) return unknown(word, names);
        if (!isLast) return unknown(override.path[index + 1] ?? word, []);
        return this.replace(target, withArgument(target.value as ExpressionOf<"call">, names, word, override.value));
      }
      const settings: string[] = target.path === "train" ? expectedIn("train") : [];
      const member: Binding | Section | undefined = target.members.get(word.text);
      if (!member && isLast && settings.includes(word.text)) return bind(target, word, override.value);
      if (!member) return unknown(word, [...new Set([...target.members.keys(), ...(isLast ? settings : [])])]);
      target = member;
    }
    if (target.kind === "binding") return this.replace(target, override.value);
    const hint = `override what is in it: ${[...target.members.keys()].join(", ")}`;
    this.report.add(override.span, "misused-name", path, "is a section, not a value", hint);
  }

  private replace(binding: Binding, value: Expression): void {
    binding.earlier.push(binding.value);
    binding.value = value;
  }

  /** The parameters of the def, block or built-in that the binding calls, if it is such a call. */
  private argumentNames({ value, section }: Binding): string[] {
    if (value.kind !== "call" || value.callee.kind !== "name" || isBound(value.callee.name, section)) return [];
    return slotsOfGlobal(this.modules.lookUp(value.callee.name, value.callee.span))?.map(({ name }) => name) ?? [];
  }
}

function withArgument(call: ExpressionOf<"call">, names: readonly string[], name: Word, value: Expression): Expression {
  const at = call.args.findIndex((arg, position) => (arg.name?.text ?? names[position]) === name.text);
  const args = at < 0 ? [...call.args, { name, value }] : call.args.with(at, { name: call.args[at]?.name, value });
  return { ...call, args };
}

/** `extra` overrides come last. `without` is left out, to see what difference it makes. */
export function flatten(
  detector: Detector,
  modules: Modules,
  report: Report,
  extra: readonly Override[] = [],
  without?: Override,
): FlatDetector {
  const flattener = new Flattener(detector, modules, report);
  const { top, overrides } = flattener;
  for (const generation of lineageOf(detector, modules, report)) {
    for (const [override, section] of flattener.merge(generation.members, top)) {
      if (override !== without) flattener.apply(override, section, generation !== detector);
    }
  }
  for (const override of extra) if (override !== without) flattener.apply(override, top, false);
  return { name: detector.name, top, overrides };
}
