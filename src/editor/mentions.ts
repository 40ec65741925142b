/** What the word under the cursor stands for. */
import { joinPath, memberAt, type Binding, type Section } from "../language/elaborate/flatten.js";
import { isDeclaration, type Global } from "../language/elaborate/modules.js";
import {
  expressionIn,
  expressionsOf,
  nodesIn,
  parametersOf,
  type Declaration,
  type Expression,
  type Member,
  type Override,
  type Span,
  type Statement,
  type Word,
} from "../language/syntax/tree.js";
import type { OpenSpec, View } from "./open-spec.js";

export interface Mention {
  readonly word: Word;
  readonly definition?: Span;
  /** The declaration or built-in to document, with its name. */
  readonly global?: readonly [string, Global];
  /** Whose values to show: the word's own, then that of the call which it starts. */
  readonly nodes?: readonly Expression[];
}

/** Each with the path of the section that it stands in. */
function within(members: readonly Member[], section = ""): { statement: Statement | Override; section: string }[] {
  return members.flatMap((member) =>
    member.kind === "section"
      ? within(member.members, joinPath(section, member.name.text))
      : { statement: member, section },
  );
}

/** Those that give a value. */
export function statementsOf(declaration: Declaration) {
  if (declaration.kind === "def") return [];
  const all = within(declaration.kind === "block" ? declaration.body : declaration.members);
  return all.flatMap(({ statement, section }) => (statement.kind === "require" ? [] : { statement, section }));
}

export function nodesOf(declaration: Declaration): Expression[] {
  if (declaration.kind !== "detector") return nodesIn(expressionsOf(declaration));
  return nodesIn(within(declaration.members).map(({ statement }) => expressionIn(statement)));
}

/** The def, block or built-in that a call names, unless a binding hides it. */
export function calleeOf(call: Expression, { names }: View, spec: OpenSpec): [string, Global] | undefined {
  if (call.kind !== "call" || call.callee.kind !== "name") return undefined;
  const global = spec.syntax.modules.lookUp(call.callee.name, call.callee.span);
  return global && (names.targetOf(call.callee) ?? global) === global ? [call.callee.name, global] : undefined;
}

function ofGlobal(word: Word, spec: OpenSpec): Mention {
  const global = spec.syntax.modules.lookUp(word.text, word.span);
  if (!global) return { word };
  return { word, global: [word.text, global], definition: isDeclaration(global) ? global.name.span : undefined };
}

function ofArgument(word: Word, global: [string, Global] | undefined): Mention {
  const callee = global?.[1];
  const parameters = callee && isDeclaration(callee) && callee.kind !== "detector" ? callee.parameters : [];
  return { word, global, definition: parameters.find(({ name }) => name.text === word.text)?.name.span };
}

function* inOverride({ path, value }: Override, section: string, view: View, spec: OpenSpec): Iterable<Mention> {
  let owner: Binding | Section | undefined =
    view.detector && (memberAt(view.detector.top, section) ?? view.detector.top);
  for (const word of path) {
    const nodes = word === path.at(-1) ? [value] : [];
    if (owner?.kind === "binding") {
      yield { ...ofArgument(word, calleeOf(owner.value, view, spec)), nodes };
      return;
    }
    owner = owner?.members.get(word.text);
    yield { word, definition: owner?.name.span, nodes };
  }
}

function* inExpressions(nodes: readonly Expression[], view: View, spec: OpenSpec): Iterable<Mention> {
  const calls = new Map(nodes.flatMap((node) => (node.kind === "call" ? [[node.callee, node] as const] : [])));
  for (const node of nodes) {
    if (node.kind === "call") {
      for (const { name, value } of node.args) {
        if (name) yield { ...ofArgument(name, calleeOf(node, view, spec)), nodes: [value] };
      }
    }
    if (node.kind !== "name" && node.kind !== "field") continue;
    const word = node.kind === "name" ? { text: node.name, span: node.span } : node.name;
    const [target, call] = [view.names.targetOf(node), calls.get(node)];
    const isGlobal = node.kind === "name" && !["local", "binding", "section"].includes(target?.kind ?? "");
    const meaning = isGlobal ? ofGlobal(word, spec) : { word, definition: target?.name.span };
    yield { ...meaning, nodes: call ? [node, call] : [node] };
  }
}

function* mentionsIn(declaration: Declaration | undefined, spec: OpenSpec): Iterable<Mention> {
  for (const { from, names } of declaration ? [] : spec.syntax.file.imports) {
    const source = spec.importOf(from.text);
    yield { word: from, definition: source && { source, start: 0, end: 0 } };
    for (const name of names) yield ofGlobal(name, spec);
  }
  if (!declaration) return;
  yield ofGlobal(declaration.name, spec);
  if (declaration.kind === "detector" && declaration.parent) yield ofGlobal(declaration.parent, spec);

  const [view, nodes] = [spec.viewOf(declaration), nodesOf(declaration)];
  for (const { name } of declaration.kind === "detector" ? [] : parametersOf(declaration)) {
    const use = nodes.find((node) => view.names.targetOf(node)?.name === name);
    yield { word: name, definition: name.span, nodes: use ? [use] : [] };
  }
  for (const { statement, section } of statementsOf(declaration)) {
    if (statement.kind === "override") yield* inOverride(statement, section, view, spec);
    else yield { word: statement.name, definition: statement.name.span, nodes: [statement.value] };
  }
  yield* inExpressions(nodes, view, spec);
}

export function mentionAt(spec: OpenSpec, offset: number): Mention | undefined {
  for (const mention of mentionsIn(spec.declarationAt(offset), spec)) {
    const { start, end } = mention.word.span;
    if (start <= offset && offset <= end) return mention;
  }
  return undefined;
}
