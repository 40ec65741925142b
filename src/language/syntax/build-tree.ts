/** From the parser's concrete tree, which must be free of errors, to the syntax tree. */
import type { CstElement, CstNode, IToken } from "chevrotain";
import type { Report } from "./diagnostics.js";
import { LIMITS } from "./limits.js";
import {
  childrenOf,
  type Argument,
  type BinaryOperator,
  type Declaration,
  type Expression,
  type Member,
  type Override,
  type Parameter,
  type Source,
  type Span,
  type SpecFile,
  type Statement,
  type Word,
} from "./tree.js";

export const isToken = (element: CstElement): element is IToken => "image" in element;
const placeOf = (element: CstElement) => (isToken(element) ? element : element.location);
const startOf = (element: CstElement) => placeOf(element)?.startOffset ?? 0;
export const inOrder = (node: CstNode): CstElement[] =>
  Object.values(node.children)
    .flat()
    .sort((a, b) => startOf(a) - startOf(b));

const rules = (node: CstNode, name: string) => (node.children[name] ?? []) as CstNode[];
const tokens = (node: CstNode, name: string) => (node.children[name] ?? []) as IToken[];
const rule = (node: CstNode, name: string, index = 0) => rules(node, name)[index] as CstNode;
const token = (node: CstNode, name: string) => tokens(node, name)[0] as IToken;
const unquote = ({ image }: IToken) => image.slice(1, -1).replaceAll('""', '"');

export class TreeBuilder {
  private readonly heights = new Map<Expression, number>();

  constructor(
    private readonly source: Source,
    private readonly report: Report,
  ) {}

  file(node: CstNode): SpecFile {
    const imports = rules(node, "importLine").map((line) => ({
      from: { text: unquote(token(line, "Text")), span: this.span(token(line, "Text")) },
      names: this.words(line),
    }));
    const declarations = rules(node, "declaration").map((child) => this.declaration(inOrder(child)[0] as CstNode));
    return { imports, declarations };
  }

  override(node: CstNode): Override {
    return { kind: "override", path: this.words(node), value: this.inner(node), span: this.span(node) };
  }

  private span(first: CstElement, last = first): Span {
    return { source: this.source, start: startOf(first), end: (placeOf(last)?.endOffset ?? 0) + 1 };
  }

  private words(node: CstNode): Word[] {
    return tokens(node, "Name").map((name) => ({ text: name.image, span: this.span(name) }));
  }

  private name(node: CstNode): Word {
    return this.words(node)[0] as Word;
  }

  private inner(node: CstNode, index = 0): Expression {
    return this.expression(rule(node, "expression", index));
  }

  private declaration(node: CstNode): Declaration {
    const name = this.name(node);
    if (node.name === "detectorDeclaration") {
      return { kind: "detector", name, parent: this.words(node)[1], members: this.members(node) };
    }
    const [parameters = [], inputs = []] = rules(node, "parameters").map((list) =>
      rules(list, "parameter").map((parameter) => this.parameter(parameter)),
    );
    if (node.name === "definition") return { kind: "def", name, parameters, result: this.inner(node) };
    const body = rules(node, "statement").map((statement) => this.statement(statement));
    return { kind: "block", name, parameters, inputs, body, result: this.inner(rule(node, "result")) };
  }

  private parameter(node: CstNode): Parameter {
    let [type, lists] = [rule(node, "type"), 0];
    for (; type.children.type; lists++) type = rule(type, "type");
    const fallback = node.children.expression && this.inner(node);
    return { name: this.name(node), type: { name: this.name(type), lists }, fallback };
  }

  private members(owner: CstNode): Member[] {
    return rules(rule(owner, "members"), "member").map((node) => {
      if (node.children.assignment) return this.override(rule(node, "assignment"));
      if (node.children.statement) return this.statement(rule(node, "statement"));
      return { kind: "section", name: this.name(node), members: this.members(node) };
    });
  }

  private statement(node: CstNode): Statement {
    return node.children.require
      ? { kind: "require", condition: this.inner(node), message: unquote(token(node, "Text")) }
      : { kind: "equation", name: this.name(node), value: this.inner(node) };
  }

  /** A chain such as `a + a + ...` parses in a loop, but every later walk recurses along it. */
  private measured(node: Expression): Expression {
    const height = 1 + childrenOf(node).reduce((most, child) => Math.max(most, this.heights.get(child) ?? 0), 0);
    if (height > LIMITS.chain) {
      throw this.report.fatal(node.span, "too-large", "this expression chains too many operations", LIMITS.chain);
    }
    this.heights.set(node, height);
    return node;
  }

  private expression(element: CstElement): Expression {
    let node = element;
    for (let only; !isToken(node) && (only = this.passesThrough(node));) node = only;
    return this.measured(isToken(node) ? this.literal(node) : this.compound(node));
  }

  /** The one child of a rule that adds nothing to it. */
  private passesThrough(node: CstNode): CstElement | undefined {
    if (node.name === "group") return rule(node, "expression");
    const parts = Object.values(node.children).flat();
    return parts.length === 1 ? parts[0] : undefined;
  }

  private literal(word: IToken): Expression {
    const [span, { image }] = [this.span(word), word];
    switch (word.tokenType.name) {
      case "Numeral":
        return { kind: "number", value: this.number(image, span), span };
      case "Size": {
        const [width = 0, height = 0] = image.split("x").map((side) => this.number(side, span));
        return { kind: "size", width, height, span };
      }
      case "Text":
        return { kind: "text", value: unquote(word), span };
      case "Name":
        return { kind: "name", name: image, span };
      default:
        return { kind: "bool", value: image === "true", span };
    }
  }

  private number(digits: string, span: Span): number {
    const value = Number(digits.replaceAll("_", ""));
    if (!Number.isFinite(Math.fround(value))) this.report.add(span, "not-finite");
    return value;
  }

  private compound(node: CstNode): Expression {
    const span = this.span(node);
    switch (node.name) {
      case "quantity": {
        const unit = token(node, "Name").image as "steps" | "epochs";
        return { kind: "duration", count: this.number(token(node, "Numeral").image, span), unit, span };
      }
      case "choice": {
        const [pipe] = rules(rule(node, "expression", 2), "pipe");
        if (pipe?.children["->"]) this.report.add(this.span(token(pipe, "->")), "ambiguous-pipe");
        return { kind: "if", condition: this.inner(node), yes: this.inner(node, 1), no: this.inner(node, 2), span };
      }
      case "denial":
        return { kind: "unary", operator: "not", operand: this.expression(rule(node, "comparison")), span };
      case "negation":
        return { kind: "unary", operator: "-", operand: this.expression(rule(node, "unary")), span };
      case "list":
        return node.children.for
          ? { kind: "for", item: this.inner(node), variable: this.name(node), over: this.inner(node, 1), span }
          : { kind: "list", items: rules(node, "expression").map((item) => this.expression(item)), span };
      case "record": {
        const fields = rules(node, "entry").map((entry) => ({ name: this.name(entry), value: this.inner(entry) }));
        return { kind: "record", fields, span };
      }
      case "postfix":
        return this.postfix(node);
      case "pipe":
        return rules(node, "postfix").reduce(
          (value, stage) => this.measured(this.piped(value, stage)),
          this.expression(rule(node, "either")),
        );
      default:
        return this.chain(node);
    }
  }

  private chain(node: CstNode): Expression {
    const [first, ...rest] = inOrder(node) as [CstNode, ...CstElement[]];
    let left = this.expression(first);
    for (let at = 0; at < rest.length; at += 2) {
      const [operator, operand] = [(rest[at] as IToken).image as BinaryOperator, rest[at + 1] as CstNode];
      const span = this.span(first, operand);
      left = this.measured({ kind: "binary", operator, left, right: this.expression(operand), span });
    }
    return left;
  }

  private postfix(node: CstNode): Expression {
    const [atom, ...suffixes] = inOrder(node) as [CstNode, ...CstNode[]];
    const extend = (target: Expression, suffix: CstNode): Expression => {
      const span = this.span(atom, suffix);
      if (suffix.name === "field") return { kind: "field", target, name: this.name(suffix), span };
      if (suffix.name === "index") return { kind: "index", target, index: this.inner(suffix), span };
      const args = rules(suffix, "argument").map((arg) => ({ name: this.words(arg)[0], value: this.inner(arg) }));
      return { kind: "call", callee: target, args, piped: false, span };
    };
    return suffixes.reduce((target, suffix) => this.measured(extend(target, suffix)), this.expression(atom));
  }

  /** The call's span is its own stage, so that an error in a long pipe points at that stage. */
  private piped(value: Expression, stage: CstNode): Expression {
    const target = this.postfix(stage);
    const first: Argument = { value };
    return target.kind === "call" && stage.children.call
      ? { ...target, args: [first, ...target.args], piped: true }
      : { kind: "call", callee: target, args: [first], piped: true, span: this.span(stage) };
  }
}
