/** One standalone text for a detector: no imports, no parent, and nothing that it does not reach. */
import { Printer } from "../syntax/print.js";
import {
  expressionsOf,
  nodesIn,
  parametersOf,
  type Block,
  type Def,
  type Expression,
  type Member,
} from "../syntax/tree.js";
import { BUILTINS } from "./builtins/index.js";
import { isReadByCompiler } from "./contract.js";
import { bindingsIn, sectionsIn, type FlatDetector, type Section } from "./flatten.js";
import type { Names, Target } from "./names.js";

const isCallable = (target: Target): target is Def | Block => target.kind === "def" || target.kind === "block";

function expressionsIn(target: Target): Expression[] {
  if (isCallable(target)) return expressionsOf(target);
  if (target.kind === "section") return target.requirements.map(({ condition }) => condition);
  return target.kind === "binding" ? [target.value] : [];
}

/** What an override left unmentioned must go, as it would be an unused name in the flat text. */
function reachedFrom(top: Section, names: Names): Set<Target> {
  const roots = bindingsIn(top).filter(({ section, name }) => isReadByCompiler(section.path, name.text));
  const reached = new Set<Target>([...sectionsIn(top), ...roots]);
  for (const target of reached) for (const mentioned of names.mentionsIn(expressionsIn(target))) reached.add(mentioned);
  return reached;
}

function membersOf(section: Section, reached: ReadonlySet<Target>): Member[] {
  const members = [...section.members.values()].flatMap((member): Member[] => {
    const { name } = member;
    if (member.kind === "binding") return reached.has(member) ? [{ kind: "equation", name, value: member.value }] : [];
    const inner = membersOf(member, reached);
    return inner.length > 0 ? [{ kind: "section", name, members: inner }] : [];
  });
  return [...section.requirements, ...members];
}

/** Every name that could hide a declaration, once all of them share one file. */
function localNames(reached: readonly Target[]): string[] {
  const declared = reached.flatMap((target) => {
    if (!isCallable(target)) return target.name.text;
    const body = target.kind === "block" ? target.body.filter((statement) => statement.kind === "equation") : [];
    return [...parametersOf(target), ...body].map(({ name }) => name.text);
  });
  const loops = nodesIn(reached.flatMap(expressionsIn)).filter((node) => node.kind === "for");
  return [...declared, ...loops.map(({ variable }) => variable.text)];
}

export function resolvedSource(
  { name, top }: FlatDetector,
  names: Names,
  filePaths: ReadonlyMap<Expression, string>,
): string {
  const reached = reachedFrom(top, names);
  const declarations = [...reached].filter(isCallable).reverse();

  const taken = new Set([...BUILTINS.keys(), ...localNames([...reached])]);
  const spellings = new Map<Target | undefined, string>();
  for (const declaration of declarations) {
    let spelling = declaration.name.text;
    for (let suffix = 2; taken.has(spelling); suffix++) spelling = `${declaration.name.text}_${suffix}`;
    taken.add(spelling);
    spellings.set(declaration, spelling);
  }

  const printer = new Printer((node) => {
    if (!("span" in node)) return spellings.get(node);
    return node.kind === "text" ? filePaths.get(node) : spellings.get(names.targetOf(node));
  });
  const detector = { kind: "detector", name, members: membersOf(top, reached) } as const;
  return `${[...declarations, detector].map((declaration) => printer.declaration(declaration)).join("\n\n")}\n`;
}
