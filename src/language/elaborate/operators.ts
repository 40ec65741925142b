/** The language's operators, on compile-time values and on tensors. */
import * as ir from "../../graph/ir/index.js";
import { formatSize } from "../../vision/size.js";
import type { BinaryOperator } from "../syntax/tree.js";
import { asReal, elementwise, finiteNumber } from "./broadcast.js";
import type { Site } from "./run.js";
import { boolValue, describe, isTensor, type Operand, type Value } from "./values.js";

type OnNumbers = (a: number, b: number) => number | boolean;
type OnTensors = (a: ir.Tensor, b: ir.Tensor) => ir.Tensor;

const NUMERIC: Record<Exclude<BinaryOperator, "and" | "or">, readonly [OnNumbers, OnTensors]> = {
  "+": [(a, b) => a + b, ir.add],
  "-": [(a, b) => a - b, ir.sub],
  "*": [(a, b) => a * b, ir.mul],
  "/": [(a, b) => a / b, ir.div],
  "<": [(a, b) => a < b, ir.less],
  "<=": [(a, b) => a <= b, ir.atMost],
  ">": [(a, b) => a > b, ir.greater],
  ">=": [(a, b) => a >= b, ir.atLeast],
  "==": [(a, b) => a === b, ir.equal],
  "!=": [(a, b) => a !== b, (a, b) => ir.not(ir.equal(a, b))],
};

export function requireCondition({ value, site }: Operand, what: string): void {
  if (value.kind === "bool" || (isTensor(value) && value.tensor.dtype === "bool")) return;
  throw site.error("wrong-type", what, "a condition, such as `x > 0`", describe(value));
}

function identityOf(value: Value): string | boolean | undefined {
  if (value.kind === "size") return formatSize(value.value);
  return value.kind === "text" || value.kind === "bool" ? value.value : undefined;
}

export function binary(operator: BinaryOperator, left: Operand, right: Operand, site: Site): Value {
  const [a, b] = [left.value, right.value];
  if (operator === "and" || operator === "or") {
    for (const side of [left, right]) requireCondition(side, `each side of \`${operator}\``);
    if (a.kind !== "bool" || b.kind !== "bool") return elementwise(operator, [left, right], site, ir[operator]);
    return boolValue(operator === "and" ? a.value && b.value : a.value || b.value);
  }
  if ((operator === "==" || operator === "!=") && a.kind === b.kind && identityOf(a) !== undefined) {
    return boolValue((identityOf(a) === identityOf(b)) === (operator === "=="));
  }
  if (operator === "/" && b.kind === "number" && Math.fround(b.value) === 0) throw site.error("not-finite");

  const [onNumbers, onTensors] = NUMERIC[operator];
  if (a.kind === "number" && b.kind === "number") {
    const result = onNumbers(a.value, b.value);
    return typeof result === "boolean" ? boolValue(result) : finiteNumber(result, site);
  }
  return elementwise(operator, [left, right], site, (x, y) => onTensors(asReal(x), asReal(y)));
}

export function unary(operator: "-" | "not", operand: Operand, site: Site): Value {
  const { value } = operand;
  if (operator === "not") {
    requireCondition(operand, "what follows `not`");
    return value.kind === "bool" ? boolValue(!value.value) : elementwise(operator, [operand], site, ir.not);
  }
  if (value.kind === "number") return finiteNumber(0 - value.value, site);
  return elementwise(operator, [operand], site, (x) => ir.neg(asReal(x)));
}
