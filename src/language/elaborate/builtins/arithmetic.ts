/** Element-wise functions, reductions and the losses that need care to stay finite. */
import { clamp, counted } from "../../../base/lists.js";
import * as ir from "../../../graph/ir/index.js";
import { oneHot } from "../access.js";
import { asReal, elementwise, finiteNumber, requireSameSet } from "../broadcast.js";
import { requireCondition } from "../operators.js";
import type { Site } from "../run.js";
import { kindOf, located, optional, real, rows, tensor } from "../types.js";
import { isTensor, TENSOR_KINDS, widthOf, type Operand, type TensorValue } from "../values.js";
import { builtin, type Builtins } from "./define.js";

const numeric = kindOf(["number", ...TENSOR_KINDS], "a number, a map, a vector, rows or a scalar");
/** `elementwise` checks these against each other. */
const anything = { read: (operand: Operand) => operand };

function pointwise(doc: string, onNumber: (x: number) => number, onTensor: (x: ir.Tensor) => ir.Tensor) {
  return builtin(doc, { x: numeric }, ({ x }, site) =>
    x.kind === "number" ? finiteNumber(onNumber(x.value), site) : { ...x, tensor: onTensor(asReal(x.tensor)) },
  );
}

function extreme(name: "min" | "max", doc: string, onTensors: typeof ir.minimum) {
  return builtin(doc, { a: anything, b: anything }, ({ a, b }, site) =>
    a.value.kind === "number" && b.value.kind === "number"
      ? finiteNumber(Math[name](a.value.value, b.value.value), site)
      : elementwise(name, [a, b], site, (x, y) => onTensors(asReal(x), asReal(y))),
  );
}

/** `finish` gets the total of the counted values, and how many they are (at least 1). */
function reduction(name: string, doc: string, finish: (total: ir.Tensor, count: ir.Operand) => ir.Tensor) {
  return builtin(doc, { x: located(tensor), only: optional(located(tensor)) }, ({ x, only }, site) => {
    if (!site.run.root.training) throw site.error("training-only", `\`${name}\`, which runs over the batch,`);
    if (only) requireCondition(only, "`only`");
    const chosen = only && elementwise(name, [x, only], site, (_, mask) => mask);
    if (only && chosen?.kind !== x.value.kind) kindOf([x.value.kind]).read(only, "`only`");
    const valid = x.value.kind === "rows" ? x.value.set.valid : undefined;
    const mask = valid && chosen ? ir.and(valid, chosen.tensor) : (valid ?? chosen?.tensor);

    const values = asReal(x.value.tensor);
    if (!mask) return { kind: "scalar", tensor: finish(ir.total(values), ir.elementCount(values.shape)) };
    // A choice, not a product: a masked row may hold an infinity.
    const masked = ir.where(mask, values, 0);
    const count = ir.mul(ir.total(asReal(mask)), ir.elementCount(masked.shape) / ir.elementCount(mask.shape));
    return { kind: "scalar", tensor: finish(ir.total(masked), ir.maximum(count, 1)) };
  });
}

function classLogProbabilities(logits: TensorValue, site: Site): ir.Tensor {
  const columns = site.run.classes().length + 1;
  if (widthOf(logits) === columns) return ir.logSoftmax(asReal(logits.tensor), 2);
  const message = `the logits have ${counted(widthOf(logits), "column")}, but background and the classes need ${columns}`;
  throw site.error("channel-mismatch", message);
}

const hardSigmoid = (x: ir.Tensor) => ir.minimum(ir.relu(ir.add(ir.mul(x, 1 / 6), 0.5)), 1);

export const arithmetic: Builtins = {
  relu: pointwise("max(x, 0).", (x) => Math.max(x, 0), ir.relu),
  sigmoid: pointwise("1 / (1 + exp(-x)).", (x) => 1 / (1 + Math.exp(-x)), ir.sigmoid),
  silu: pointwise(
    "x · sigmoid(x).",
    (x) => x / (1 + Math.exp(-x)),
    (x) => ir.mul(x, ir.sigmoid(x)),
  ),
  hard_sigmoid: pointwise("x / 6 + 1 / 2, held from 0 to 1.", (x) => clamp(x / 6 + 0.5, 0, 1), hardSigmoid),
  hard_swish: pointwise(
    "x · hard_sigmoid(x).",
    (x) => x * clamp(x / 6 + 0.5, 0, 1),
    (x) => ir.mul(x, hardSigmoid(x)),
  ),
  tanh: pointwise("The hyperbolic tangent.", Math.tanh, ir.tanh),
  exp: pointwise("e to the power x.", Math.exp, ir.exp),
  log: pointwise("The natural logarithm.", Math.log, ir.log),
  sqrt: pointwise("The square root.", Math.sqrt, ir.sqrt),
  abs: pointwise("The absolute value.", Math.abs, ir.abs),
  stop_gradient: pointwise("The same value, through which no gradient flows.", (x) => x, ir.stopGradient),

  pow: builtin(
    "x to a power that is known at compile time.",
    { x: numeric, exponent: real },
    ({ x, exponent }, site) =>
      x.kind === "number"
        ? finiteNumber(x.value ** exponent, site)
        : { ...x, tensor: ir.power(asReal(x.tensor), exponent) },
  ),

  min: extreme("min", "The smaller of two values, element by element.", ir.minimum),
  max: extreme("max", "The larger of two values, element by element.", ir.maximum),

  where: builtin(
    "`yes` where the condition holds and `no` elsewhere, element by element.",
    { condition: located(tensor), yes: anything, no: anything },
    ({ condition, yes, no }, site) => {
      requireCondition(condition, "`condition` of `where`");
      return elementwise("where", [condition, yes, no], site, (mask, a, b) => ir.where(mask, asReal(a), asReal(b)));
    },
  ),

  sum: reduction("sum", "The total over the batch, of the valid rows for which `only` holds.", (total) => total),
  mean: reduction("mean", "The mean of the values that `sum` adds; 0 when there are none.", ir.div),

  binary_cross_entropy: builtin(
    "Each logit's cross-entropy against a target from 0 to 1, or a condition.",
    { logits: located(tensor), targets: located(numeric) },
    ({ logits, targets }, site) => {
      const result = elementwise("binary_cross_entropy", [logits, targets], site, (x, t) =>
        ir.sub(ir.softplus(asReal(x)), ir.mul(asReal(x), asReal(t))),
      );
      // One column of targets would broadcast, and teach every class to fire on every object.
      if (isTensor(targets.value) && widthOf(targets.value) !== widthOf(logits.value)) {
        const message = `there are ${widthOf(logits.value)} logits for every ${counted(widthOf(targets.value), "target")}`;
        throw site.error("channel-mismatch", message, "the samples' `one_hot` has a column for each class");
      }
      return result;
    },
  ),

  cross_entropy: builtin(
    "Each row's softmax cross-entropy against its class number; column 0 is background.",
    { logits: located(rows), class: located(rows) },
    ({ logits, class: wanted }, site) => {
      requireSameSet(logits, wanted, site);
      if (widthOf(wanted.value) !== 1) {
        throw wanted.site.error("channel-mismatch", "class numbers take one column", "use the samples' `class`");
      }
      const chosen = oneHot(asReal(wanted.value.tensor), 0, widthOf(logits.value));
      const picked = ir.mul(classLogProbabilities(logits.value, site), chosen);
      return { ...logits.value, tensor: ir.neg(ir.reduceSum(picked, [2])) };
    },
  ),

  foreground: builtin("Softmax, without the background's column 0.", { logits: rows }, ({ logits }, site) => ({
    ...logits,
    tensor: ir.slice(ir.exp(classLogProbabilities(logits, site)), 2, 1, widthOf(logits) - 1),
  })),
};
