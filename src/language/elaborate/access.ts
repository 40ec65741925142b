/** `value.field` and `value[index]`. */
import { counted } from "../../base/lists.js";
import { centers, extents } from "../../graph/boxes/geometry.js";
import * as ir from "../../graph/ir/index.js";
import type { Word } from "../syntax/tree.js";
import { asReal } from "./broadcast.js";
import { Lazy, type Site } from "./run.js";
import { kindOf, numberWhere } from "./types.js";
import {
  describe,
  gridOf,
  numberValue,
  widthOf,
  type BoxSet,
  type Operand,
  type Value,
  type ValueOf,
} from "./values.js";

type Fields = Record<string, () => Value>;

/** N×R×C: 1 where a row's number equals the column's. Columns are numbered from `first`. */
export function oneHot(numbers: ir.Tensor, first: number, columns: number): ir.Tensor {
  return asReal(ir.equal(numbers, ir.constant(Array.from({ length: columns }, (_, column) => first + column))));
}

function sampleFields({ matches, set }: ValueOf<"samples">, site: Site): Fields {
  // At least 1, so that a batch with no target divides safely.
  const tally = (mask: ir.Tensor): Value => ({ kind: "scalar", tensor: ir.maximum(ir.total(asReal(mask)), 1) });
  return {
    positive: () => ({ kind: "rows", tensor: matches.positive, set }),
    truth: () => ({ kind: "boxes", tensor: matches.truth, set }),
    candidates: () => ({ kind: "boxes", tensor: matches.candidates, set }),
    class: () => ({ kind: "rows", tensor: matches.classes, set }),
    one_hot: () => ({ kind: "rows", tensor: oneHot(matches.classes, 1, site.run.classes().length), set }),
    count: () => tally(matches.valid),
    positives: () => tally(matches.positive),
  };
}

function fieldsOf(value: Value, site: Site): Fields {
  switch (value.kind) {
    case "map": {
      const { stride } = value;
      const [image, ...past] = site.run.frames;
      return {
        channels: () => numberValue(widthOf(value)),
        size: () => ({ kind: "size", value: gridOf(value) }),
        ...(stride !== undefined && { stride: () => numberValue(stride) }),
        ...(value === image && { past: () => ({ kind: "list", items: past.map((frame) => new Lazy(() => frame)) }) }),
      };
    }
    case "vector":
      return { channels: () => numberValue(widthOf(value)) };
    case "rows":
      return { columns: () => numberValue(widthOf(value)) };
    case "boxes": {
      const rows = (tensor: ir.Tensor): Value => ({ kind: "rows", tensor, set: value.set });
      return { centre: () => rows(centers(value.tensor)), size: () => rows(extents(value.tensor)) };
    }
    case "size":
      return { width: () => numberValue(value.value.width), height: () => numberValue(value.value.height) };
    case "samples":
      return sampleFields(value, site);
    default:
      return {};
  }
}

export function fieldNames(value: Value, site: Site): string[] {
  return value.kind === "record" ? [...value.fields.keys()] : Object.keys(fieldsOf(value, site));
}

export function fieldOf(value: Value, name: Word, site: Site): Value {
  const here = site.at(name.span);
  if (value.kind === "record") {
    const field = value.fields.get(name.text);
    if (!field) throw here.error("unknown-field", "this record", name.text, [...value.fields.keys()]);
    return field.force(site);
  }
  const fields = new Map(Object.entries(fieldsOf(value, site)));
  const read = fields.get(name.text);
  if (!read) throw here.error("unknown-field", describe(value), name.text, [...fields.keys()]);
  return read();
}

/** The rows of `source` that `wanted` was drawn from, or nothing if it came from another set. */
function rowsFor(wanted: BoxSet, source: ValueOf<"rows" | "boxes">, site: Site): ir.Tensor | undefined {
  const { origin } = wanted;
  if (wanted === source.set) return source.tensor;
  const rows = origin && site.run.step(site, () => rowsFor(origin.set, source, site));
  if (!rows || !origin.indices) return rows;
  const gathered = ir.gather(asReal(rows), origin.indices);
  return rows.dtype === "bool" ? ir.greater(gathered, 0) : gathered;
}

export function itemOf(target: Operand, index: Operand, site: Site): Value {
  const value = kindOf(["list", "rows", "boxes"], "a list, rows or boxes").read(target, "what is indexed");
  if (value.kind === "list") {
    const { items } = value;
    const expected = `a whole number from 0, within the list's ${counted(items.length, "item")}`;
    const position = numberWhere(expected, (at) => items[at] !== undefined).read(index, "the index");
    return (items[position] as (typeof items)[number]).force(site);
  }
  const { set } = kindOf(["samples"]).read(index, `an index of ${value.kind}`);
  const tensor = rowsFor(set, value, site);
  if (tensor) return { kind: value.kind, tensor, set };
  throw site.labelled([target.site, value.set.description], [index.site, set.description]).error("box-set-mismatch");
}
