/** Arithmetic, comparisons and choices, element by element. Builders broadcast as NumPy does. */
import { ensure, nodeMaker, type DType, type Rules, type Signature, type Tensor, type TensorType } from "../tensor.js";
import { reshape } from "./layout.js";
import { scalar } from "./sources.js";

type Unary = "neg" | "abs" | "sign" | "exp" | "log" | "sqrt" | "relu" | "sigmoid" | "tanh" | "softplus";
type Arithmetic = "add" | "sub" | "mul" | "div" | "maximum" | "minimum";
type Binary = Arithmetic | "less" | "equal" | "and" | "or";

export interface ElementwiseSignatures
  extends Record<Unary | "not" | "stop_gradient", Signature<1>>, Record<Binary | "relu_grad", Signature<2>> {
  power: Signature<1, { exponent: number }>;
  cast: Signature<1, { to: DType }>;
  where: Signature<3>;
  /** Values or levels, a scale and a zero point. `dequantize` may have one of each for every index of the first axis. */
  quantize: Signature<3>;
  dequantize: Signature<3>;
}

/** Operands are scalars or share one rank, so a back end may reorder the axes of them all alike. */
function broadcastShape(operands: readonly TensorType[]): number[] {
  const rank = Math.max(...operands.map(({ shape }) => shape.length));
  const result = new Array<number>(rank).fill(1);
  for (const { shape } of operands) {
    ensure(shape.length === 0 || shape.length === rank, "ranks differ", ...operands);
    shape.forEach((size, axis) => {
      ensure(size === 1 || result[axis] === 1 || result[axis] === size, "shapes do not broadcast", ...operands);
      if (size !== 1) result[axis] = size;
    });
  }
  return result;
}

function typeRule(accepts: readonly DType[], gives?: DType) {
  return (operands: readonly [Tensor, ...Tensor[]]): TensorType => {
    const { dtype } = operands[0];
    const fits = accepts.includes(dtype) && operands.every((operand) => operand.dtype === dtype);
    ensure(fits, `expected ${accepts.join(" or ")} throughout`, ...operands);
    return { dtype: gives ?? dtype, shape: broadcastShape(operands) };
  };
}

const real = typeRule(["float32", "float16"]);
const numeric = typeRule(["float32", "float16", "int32"]);
const comparison = typeRule(["float32", "int32"], "bool");
const logical = typeRule(["bool"]);

/** The share of the gradient that the larger operand takes; a tie splits it, as in PyTorch. */
function shareOfLarger(dy: Tensor, a: Tensor, b: Tensor): Tensor {
  return mul(dy, mul(add(sign(sub(a, b)), 1), 0.5));
}

export const elementwiseRules: Rules<keyof ElementwiseSignatures> = {
  neg: { type: real, gradient: (dy) => [neg(dy)] },
  abs: { type: real, gradient: (dy, { inputs: [x] }) => [mul(dy, sign(x))] },
  sign: { type: real, gradient: "blocked" },
  exp: { type: real, gradient: (dy, y) => [mul(dy, y)] },
  log: { type: real, gradient: (dy, { inputs: [x] }) => [div(dy, x)] },
  sqrt: { type: real, gradient: (dy, y) => [div(dy, mul(y, 2))] },
  relu: { type: real, gradient: (dy, y) => [make("relu_grad", [dy, y], {})] },
  relu_grad: { type: real, gradient: "backward" },
  sigmoid: { type: real, gradient: (dy, y) => [mul(dy, mul(y, sub(1, y)))] },
  tanh: { type: real, gradient: (dy, y) => [mul(dy, sub(1, mul(y, y)))] },
  softplus: { type: real, gradient: (dy, { inputs: [x] }) => [mul(dy, sigmoid(x))] },
  power: {
    type: real,
    gradient: (dy, { inputs: [x], attrs: { exponent } }) => [
      exponent === 0 ? undefined : mul(dy, mul(power(x, exponent - 1), exponent)),
    ],
  },
  stop_gradient: { type: real, gradient: "blocked" },
  cast: { type: ([x], { to }) => ({ dtype: to, shape: x.shape }), gradient: "blocked" },
  quantize: { type: ([x, , zero]) => ({ dtype: zero.dtype, shape: x.shape }), gradient: "blocked" },
  dequantize: { type: ([x, scale]) => ({ dtype: scale.dtype, shape: x.shape }), gradient: "blocked" },
  add: { type: numeric, gradient: (dy) => [dy, dy] },
  sub: { type: numeric, gradient: (dy) => [dy, neg(dy)] },
  mul: { type: numeric, gradient: (dy, { inputs: [a, b] }) => [mul(dy, b), mul(dy, a)] },
  div: {
    type: numeric,
    gradient(dy, quotient) {
      const scaled = div(dy, quotient.inputs[1]);
      return [scaled, neg(mul(scaled, quotient))];
    },
  },
  maximum: { type: real, gradient: (dy, { inputs: [a, b] }) => [shareOfLarger(dy, a, b), shareOfLarger(dy, b, a)] },
  minimum: { type: real, gradient: (dy, { inputs: [a, b] }) => [shareOfLarger(dy, b, a), shareOfLarger(dy, a, b)] },
  less: { type: comparison, gradient: "blocked" },
  equal: { type: comparison, gradient: "blocked" },
  not: { type: logical, gradient: "blocked" },
  and: { type: logical, gradient: "blocked" },
  or: { type: logical, gradient: "blocked" },
  where: {
    type([condition, yes, no]) {
      ensure(condition.dtype === "bool", "a condition must be bool", condition);
      return { dtype: numeric([yes, no]).dtype, shape: broadcastShape([condition, yes, no]) };
    },
    gradient: (dy, { inputs: [condition] }) => [undefined, where(condition, dy, 0), where(condition, 0, dy)],
  },
};

const make = nodeMaker(elementwiseRules);

/** A number stands for a scalar of the other operand's type. */
export type Operand = Tensor | number;

function rankOf(operand: Operand): number {
  return typeof operand === "number" ? 0 : operand.shape.length;
}

function atRank(operand: Operand, rank: number, dtype?: DType): Tensor {
  if (typeof operand === "number") return scalar(operand, dtype);
  if (operand.shape.length === 0) return operand;
  return reshape(operand, [...new Array<number>(rank - operand.shape.length).fill(1), ...operand.shape]);
}

function aligned(a: Operand, b: Operand, rank = Math.max(rankOf(a), rankOf(b))): [Tensor, Tensor] {
  const dtype = [a, b].find((operand) => typeof operand !== "number")?.dtype;
  return [atRank(a, rank, dtype), atRank(b, rank, dtype)];
}

const unary = (op: Unary | "not" | "stop_gradient") => (x: Tensor) => make(op, [x], {});
const binary = (op: Binary) => (a: Operand, b: Operand) => make(op, aligned(a, b), {});

export const neg = unary("neg");
export const abs = unary("abs");
export const sign = unary("sign");
export const exp = unary("exp");
export const log = unary("log");
export const sqrt = unary("sqrt");
export const relu = unary("relu");
export const sigmoid = unary("sigmoid");
export const tanh = unary("tanh");
/** log(1 + eˣ), without overflow. */
export const softplus = unary("softplus");
export const not = unary("not");
export const stopGradient = unary("stop_gradient");
export const add = binary("add");
export const sub = binary("sub");
export const mul = binary("mul");
/** Integers divide toward zero. */
export const div = binary("div");
export const maximum = binary("maximum");
export const minimum = binary("minimum");
export const less = binary("less");
export const equal = binary("equal");
export const and = binary("and");
export const or = binary("or");

export const greater = (a: Operand, b: Operand): Tensor => less(b, a);
export const atLeast = (a: Operand, b: Operand): Tensor => not(less(a, b));
export const atMost = (a: Operand, b: Operand): Tensor => not(less(b, a));

export function power(x: Tensor, exponent: number): Tensor {
  if (exponent === 1) return x;
  return exponent === 2 ? mul(x, x) : make("power", [x], { exponent });
}

export function cast(x: Tensor, to: DType): Tensor {
  return x.dtype === to ? x : make("cast", [x], { to });
}

export const quantize = (x: Tensor, scale: Tensor, zero: Tensor): Tensor => make("quantize", [x, scale, zero], {});
export const dequantize = (x: Tensor, scale: Tensor, zero: Tensor): Tensor => make("dequantize", [x, scale, zero], {});

export function where(condition: Tensor, yes: Operand, no: Operand): Tensor {
  const rank = Math.max(...[condition, yes, no].map(rankOf));
  return make("where", [atRank(condition, rank), ...aligned(yes, no, rank)], {});
}
