/** The syntax tree. `x -> f(a)` is kept as the call `f(x, a)`, marked as piped. */

export interface Source {
  /** As messages show it. */
  readonly name: string;
  /** Absolute. Text from the command line takes the path of the spec that it changes. */
  readonly path: string;
  /** What file names in the text are relative to. */
  readonly directory: string;
  /** With `\n` line ends and no byte-order mark. */
  readonly text: string;
  /** Ours, and imported: an error inside it is shown at the user's own line. */
  readonly shipped: boolean;
}

/** Offsets into the text; `end` is exclusive. */
export interface Span {
  readonly source: Source;
  readonly start: number;
  readonly end: number;
}

export interface Word {
  readonly text: string;
  readonly span: Span;
}

export type Comparison = "==" | "!=" | "<" | "<=" | ">" | ">=";
export type BinaryOperator = "or" | "and" | Comparison | "+" | "-" | "*" | "/";

export interface Argument {
  readonly name?: Word;
  readonly value: Expression;
}

export type Expression = { readonly span: Span } & (
  | { readonly kind: "number"; readonly value: number }
  | { readonly kind: "duration"; readonly count: number; readonly unit: "steps" | "epochs" }
  | { readonly kind: "size"; readonly width: number; readonly height: number }
  | { readonly kind: "text"; readonly value: string }
  | { readonly kind: "bool"; readonly value: boolean }
  | { readonly kind: "name"; readonly name: string }
  | { readonly kind: "list"; readonly items: readonly Expression[] }
  | { readonly kind: "for"; readonly item: Expression; readonly variable: Word; readonly over: Expression }
  | { readonly kind: "record"; readonly fields: readonly Required<Argument>[] }
  | { readonly kind: "if"; readonly condition: Expression; readonly yes: Expression; readonly no: Expression }
  | { readonly kind: "unary"; readonly operator: "-" | "not"; readonly operand: Expression }
  | {
      readonly kind: "binary";
      readonly operator: BinaryOperator;
      readonly left: Expression;
      readonly right: Expression;
    }
  | { readonly kind: "field"; readonly target: Expression; readonly name: Word }
  | { readonly kind: "index"; readonly target: Expression; readonly index: Expression }
  | { readonly kind: "call"; readonly callee: Expression; readonly args: readonly Argument[]; readonly piped: boolean }
);
export type ExpressionOf<Kind extends Expression["kind"]> = Extract<Expression, { kind: Kind }>;

export interface Parameter {
  readonly name: Word;
  /** `[[size]]` is the name `size` inside two lists. */
  readonly type: { readonly name: Word; readonly lists: number };
  readonly fallback?: Expression;
}

export interface Equation {
  readonly kind: "equation";
  readonly name: Word;
  readonly value: Expression;
}

export interface Requirement {
  readonly kind: "require";
  readonly condition: Expression;
  readonly message: string;
}

export interface Override {
  readonly kind: "override";
  readonly path: readonly Word[];
  readonly value: Expression;
  readonly span: Span;
}

export type Statement = Equation | Requirement;
export type Member =
  Statement | Override | { readonly kind: "section"; readonly name: Word; readonly members: readonly Member[] };

export interface Def {
  readonly kind: "def";
  readonly name: Word;
  readonly parameters: readonly Parameter[];
  readonly result: Expression;
}

export interface Block {
  readonly kind: "block";
  readonly name: Word;
  readonly parameters: readonly Parameter[];
  readonly inputs: readonly Parameter[];
  readonly body: readonly Statement[];
  readonly result: Expression;
}

export interface Detector {
  readonly kind: "detector";
  readonly name: Word;
  readonly parent?: Word;
  readonly members: readonly Member[];
}

export type Declaration = Def | Block | Detector;

export interface SpecFile {
  readonly imports: readonly { readonly from: Word; readonly names: readonly Word[] }[];
  readonly declarations: readonly Declaration[];
}

export function childrenOf(node: Expression): readonly Expression[] {
  switch (node.kind) {
    case "list":
      return node.items;
    case "for":
      return [node.item, node.over];
    case "record":
      return node.fields.map(({ value }) => value);
    case "if":
      return [node.condition, node.yes, node.no];
    case "unary":
      return [node.operand];
    case "binary":
      return [node.left, node.right];
    case "field":
      return [node.target];
    case "index":
      return [node.target, node.index];
    case "call":
      return [node.callee, ...node.args.map(({ value }) => value)];
    default:
      return [];
  }
}

/** The expressions and everything inside them. */
export function nodesIn(expressions: readonly Expression[]): Expression[] {
  const nodes = [...expressions];
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child);
  return nodes;
}

export function parametersOf(declaration: Def | Block): readonly Parameter[] {
  return declaration.kind === "def" ? declaration.parameters : [...declaration.parameters, ...declaration.inputs];
}

export const expressionIn = (line: Statement | Override) => (line.kind === "require" ? line.condition : line.value);

export function expressionsOf(declaration: Def | Block): Expression[] {
  const body = declaration.kind === "block" ? declaration.body : [];
  const fallbacks = parametersOf(declaration).flatMap(({ fallback }) => fallback ?? []);
  return [...fallbacks, ...body.map(expressionIn), declaration.result];
}

export function isCapitalised(name: string): boolean {
  return /^[A-Z]/.test(name);
}
