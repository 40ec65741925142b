/** Which values may meet in element-wise arithmetic, and what comes of it. */
import { counted } from "../../base/lists.js";
import * as ir from "../../graph/ir/index.js";
import type { Site } from "./run.js";
import { listOf, real } from "./types.js";
import {
  describe,
  formatGrid,
  gridOf,
  isTensor,
  widthOf,
  type BoxSet,
  type Operand,
  type TensorValue,
  type Value,
  type ValueOf,
} from "./values.js";

type Located<T extends Value> = Operand & { readonly value: T };

export const asReal = (tensor: ir.Tensor): ir.Tensor => ir.cast(tensor, "float32");

/** Graphs compute in float32, so a constant must fit it. */
export function finiteNumber(value: number, site: Site): Value {
  if (!Number.isFinite(Math.fround(value))) throw site.error("not-finite");
  return { kind: "number", value };
}

function sourceOf({ span }: Site, fallback: string): string {
  const text = span.source.text.slice(span.start, span.end);
  if (/^[\w.[\]]+$/.test(text)) return text;
  return /^[\w.[\] */+-]{1,40}$/.test(text) ? `(${text})` : fallback;
}

export function requireSameGrid(a: Located<ValueOf<"map">>, b: Located<ValueOf<"map">>, site: Site): void {
  const [first, second] = [formatGrid(gridOf(a.value)), formatGrid(gridOf(b.value))];
  if (first === second) return;
  const [coarse, fine] = (a.value.stride ?? 0) > (b.value.stride ?? 0) ? [a, b] : [b, a];
  const hint = `upsample(${sourceOf(coarse.site, "coarse")}, to: ${sourceOf(fine.site, "fine")}.size, mode: "bilinear")`;
  throw site.labelled([a.site, first], [b.site, second]).error("map-size-mismatch", hint);
}

type OnSet = { readonly value: { readonly set: BoxSet }; readonly site: Site };

export function requireSameSet(a: OnSet, b: OnSet, site: Site): void {
  if (a.value.set === b.value.set) return;
  throw site.labelled([a.site, a.value.set.description], [b.site, b.value.set.description]).error("box-set-mismatch");
}

const PRECEDENCE = { scalar: 0, vector: 1, map: 2, rows: 2 };

function widthOfOperand({ value }: Operand): number {
  if (value.kind === "list") return value.items.length;
  return isTensor(value) ? widthOf(value) : 1;
}

/** Lays one value for each channel or column along the right axis of `leader`. */
function alongWidth(values: ir.Tensor, batch: number, leader: TensorValue): ir.Tensor {
  const width = ir.dim(values, -1);
  if (leader.kind === "map") return ir.reshape(values, [batch, width, 1, 1]);
  return ir.reshape(values, leader.kind === "rows" ? [batch, 1, width] : [batch, width]);
}

function tensorFor(operand: Operand, leader: Located<TensorValue>, site: Site): ir.Tensor | undefined {
  const [{ value }, lead] = [operand, leader.value];
  if (value.kind === "number") return ir.scalar(value.value);
  if (value.kind === "bool") return ir.greater(Number(value.value), 0);
  if (value.kind === "scalar") return value.tensor;
  if (value.kind === "list" && lead.kind !== "scalar" && value.items.length > 0) {
    return alongWidth(ir.constant(listOf(real).read(operand, "this list")), 1, lead);
  }
  if (value.kind === "vector" && lead.kind !== "rows") return alongWidth(value.tensor, ir.dim(value.tensor, 0), lead);
  if (value.kind === "map" && lead.kind === "map") {
    requireSameGrid({ ...leader, value: lead }, { ...operand, value }, site);
    return value.tensor;
  }
  if (value.kind === "rows" && lead.kind === "rows") {
    requireSameSet({ ...leader, value: lead }, { ...operand, value }, site);
    return value.tensor;
  }
  return undefined;
}

/** Applies `compute` to the operands as tensors that broadcast. At least one must be a tensor already. */
export function elementwise<const Operands extends readonly Operand[]>(
  name: string,
  operands: Operands,
  site: Site,
  compute: (...tensors: { -readonly [Index in keyof Operands]: ir.Tensor }) => ir.Tensor,
): TensorValue {
  const refuse = () =>
    site.error(
      "bad-operands",
      name,
      operands.map(({ value }) => describe(value)),
    );
  const [leader] = operands
    .filter((operand): operand is Located<TensorValue> => isTensor(operand.value))
    .sort((a, b) => PRECEDENCE[b.value.kind] - PRECEDENCE[a.value.kind]);
  if (!leader) throw refuse();
  const tensors = operands.map((operand) => tensorFor(operand, leader, site));
  if (tensors.includes(undefined)) throw refuse();

  const wide = operands.filter((operand) => widthOfOperand(operand) > 1);
  if (new Set(wide.map(widthOfOperand)).size > 1) {
    const noun = leader.value.kind === "rows" ? "column" : "channel";
    const labels = wide.map((operand) => [operand.site, counted(widthOfOperand(operand), noun)] as const);
    throw site.labelled(...labels).error("channel-mismatch", `these have different numbers of ${noun}s`);
  }
  return { ...leader.value, tensor: compute(...(tensors as Parameters<typeof compute>)) };
}
