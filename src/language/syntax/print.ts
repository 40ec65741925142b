/** A syntax tree as text that parses back to the same tree. Comments are not kept. */
import { quote } from "../../base/markup.js";
import type { Argument, BinaryOperator, Declaration, Expression, ExpressionOf, Member, Parameter } from "./tree.js";

/** Gives another spelling for a declaration's name, a name or a text, or nothing to keep it. */
export type Respell = (node: Expression | Declaration) => string | undefined;

const Level = { if: 0, pipe: 1, or: 2, and: 3, not: 4, comparison: 5, sum: 6, product: 7, negation: 8, postfix: 9 };

function levelOfOperator(operator: BinaryOperator): number {
  if (operator === "or" || operator === "and") return Level[operator];
  if (operator === "+" || operator === "-") return Level.sum;
  return operator === "*" || operator === "/" ? Level.product : Level.comparison;
}

function levelOf(node: Expression): number {
  if (node.kind === "if") return Level.if;
  if (node.kind === "call" && node.piped) return Level.pipe;
  if (node.kind === "unary") return node.operator === "not" ? Level.not : Level.negation;
  return node.kind === "binary" ? levelOfOperator(node.operator) : Level.postfix;
}

const braced = (lines: readonly string[]) => `{\n${lines.join("\n").replace(/^/gm, "  ")}\n}`;

export class Printer {
  constructor(private readonly respell: Respell = () => undefined) {}

  declaration(node: Declaration): string {
    const head = `${node.kind} ${this.respell(node) ?? node.name.text}`;
    if (node.kind === "detector") {
      return `${head}${node.parent ? ` extends ${node.parent.text}` : ""} ${braced(this.members(node.members))}`;
    }
    const [parameters, result] = [this.parameters(node.parameters), this.expression(node.result)];
    if (node.kind === "def") return `${head}${parameters} = ${result}`;
    const body = braced([...this.members(node.body), `return ${result}`]);
    return `${head}${parameters} on ${this.parameters(node.inputs)} ${body}`;
  }

  /** In parentheses, if it binds more loosely than `least`. */
  expression(node: Expression, least = Level.if): string {
    return levelOf(node) < least ? `(${this.bare(node)})` : this.bare(node);
  }

  parameters(parameters: readonly Parameter[]): string {
    const print = ({ name, type, fallback }: Parameter) => {
      const typeName = "[".repeat(type.lists) + type.name.text + "]".repeat(type.lists);
      return `${name.text}: ${typeName}${fallback ? ` = ${this.expression(fallback)}` : ""}`;
    };
    return `(${parameters.map(print).join(", ")})`;
  }

  private members(members: readonly Member[]): string[] {
    return members.map((member) => {
      if (member.kind === "section") return `${member.name.text} ${braced(this.members(member.members))}`;
      if (member.kind === "require") return `require ${this.expression(member.condition)}, ${quote(member.message)}`;
      const left =
        member.kind === "equation" ? member.name.text : `override ${member.path.map(({ text }) => text).join(".")}`;
      return `${left} = ${this.expression(member.value)}`;
    });
  }

  private arguments(args: readonly Argument[]): string {
    return args.map(({ name, value }) => (name ? `${name.text}: ` : "") + this.expression(value)).join(", ");
  }

  private call({ callee, args, piped }: ExpressionOf<"call">): string {
    const [[first, ...rest], name] = [args, this.expression(callee, Level.postfix)];
    if (!piped || !first) return `${name}(${this.arguments(args)})`;
    const stage = rest.length > 0 || callee.kind === "call" ? `${name}(${this.arguments(rest)})` : name;
    return `${this.expression(first.value, Level.pipe)} -> ${stage}`;
  }

  private bare(node: Expression): string {
    const level = levelOf(node);
    switch (node.kind) {
      case "number":
      case "bool":
        return String(node.value);
      case "duration":
        return `${node.count} ${node.unit}`;
      case "size":
        return `${BigInt(node.width)}x${BigInt(node.height)}`;
      case "text":
        return quote(this.respell(node) ?? node.value);
      case "name":
        return this.respell(node) ?? node.name;
      case "list":
        return `[${node.items.map((item) => this.expression(item)).join(", ")}]`;
      case "for":
        return `[${this.expression(node.item)} for ${node.variable.text} in ${this.expression(node.over)}]`;
      case "record":
        return `{ ${this.arguments(node.fields)} }`;
      case "if": {
        const no = this.expression(node.no, node.no.kind === "if" ? Level.if : Level.or);
        return `if ${this.expression(node.condition)} then ${this.expression(node.yes)} else ${no}`;
      }
      case "unary":
        return (node.operator === "not" ? "not " : "-") + this.expression(node.operand, level);
      case "binary": {
        const left = this.expression(node.left, level === Level.comparison ? level + 1 : level);
        return `${left} ${node.operator} ${this.expression(node.right, level + 1)}`;
      }
      case "field":
        return `${this.expression(node.target, level)}.${node.name.text}`;
      case "index":
        return `${this.expression(node.target, level)}[${this.expression(node.index)}]`;
      case "call":
        return this.call(node);
    }
  }
}
