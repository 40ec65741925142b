/** The types of parameters and settings. Reading a value checks it, and gives its TypeScript form. */
import type { Size } from "../../vision/size.js";
import type { Duration } from "../plan.js";
import { LIMITS } from "../syntax/limits.js";
import {
  describe,
  KIND_NAMES,
  TENSOR_KINDS,
  type Kind,
  type Operand,
  type Settings,
  type Value,
  type ValueOf,
} from "./values.js";

export interface Type<T> {
  /** `what` names the value in an error, such as "`kernel`". */
  read(operand: Operand, what: string): T;
  /** Present when the argument may be left out. */
  readonly fallback?: { readonly value: T };
}

function hintFor(value: Value): string | undefined {
  if (value.kind === "function") return `call it: ${value.name}(...)`;
  return value.kind === "layer" ? `apply it: ${value.place.path}(...)` : undefined;
}

export function kindOf<K extends Kind>(kinds: readonly K[], expected?: string): Type<ValueOf<K>> {
  return {
    read({ value, site }, what) {
      if ((kinds as readonly Kind[]).includes(value.kind)) return value as unknown as ValueOf<K>;
      const wanted = expected ?? kinds.map((kind) => KIND_NAMES[kind]).join(" or ");
      throw site.error("wrong-type", what, wanted, describe(value), hintFor(value));
    },
  };
}

/** Narrows one kind of value: `accept` gives nothing for those out of range. */
export function checked<K extends Kind, T>(
  kind: K,
  expected: string,
  accept: (value: ValueOf<K>) => T | undefined,
): Type<T> {
  return {
    read(operand, what) {
      const accepted = accept(kindOf([kind], expected).read(operand, what));
      if (accepted === undefined) throw operand.site.error("out-of-range", what, expected, describe(operand.value));
      return accepted;
    },
  };
}

export function optional<T>(type: Type<T>): Type<T | undefined>;
export function optional<T>(type: Type<T>, value: NoInfer<T>): Type<T>;
export function optional<T>(type: Type<T>, value?: T): Type<T | undefined> {
  return { ...type, fallback: { value } };
}

export function listOf<T>(item: Type<T>, least = 0): Type<T[]> {
  const list = checked("list", least > 0 ? "a list with something in it" : "a list", ({ items }) =>
    items.length >= least ? items : undefined,
  );
  return {
    read(operand, what) {
      const [{ site }, items] = [operand, list.read(operand, what)];
      site.run.spend("steps", items.length, site);
      return items.map((lazy) => item.read({ value: lazy.force(site), site }, `each item of ${what}`));
    },
  };
}

/** Keeps the value's place in the source, for errors that involve several arguments. */
export function located<T extends Value>(type: Type<T>): Type<Operand & { readonly value: T }> {
  return { read: (operand, what) => ({ value: type.read(operand, what), site: operand.site }) };
}

export function numberWhere(expected: string, holds: (value: number) => boolean): Type<number> {
  return checked("number", expected, ({ value }) => (holds(value) ? value : undefined));
}

export const between = (low: number, high: number) =>
  numberWhere(`a number from ${low} to ${high}`, (value) => value >= low && value <= high);
export const whole = (low: number, high: number) =>
  numberWhere(`a whole number from ${low} to ${high}`, (n) => Number.isInteger(n) && n >= low && n <= high);
export const real = numberWhere("a number", () => true);
export const positive = numberWhere("a number above 0", (value) => Math.fround(value) > 0);
export const nonNegative = numberWhere("a number, 0 or more", (value) => value >= 0);
export const fraction = between(0, 1);
export const belowOne = numberWhere("a number from 0 to below 1", (value) => value >= 0 && value < 1);
export const bool = checked("bool", KIND_NAMES.bool, ({ value }) => value);

export function oneOf<const Word extends string>(...words: Word[]): Type<Word> {
  const expected = words.map((word) => `"${word}"`).join(" or ");
  return checked("text", expected, ({ value }) => words.find((word) => word === value));
}

export function setting<K extends keyof Settings>(kind: K): Type<Settings[K]> {
  return { read: (operand, what) => (kindOf([kind]).read(operand, what) as { value: unknown }).value as Settings[K] };
}

export function sizeUpTo(most: number): Type<Size> {
  const fits = (side: number) => Number.isInteger(side) && side >= 1 && side <= most;
  return checked("size", `a size with whole sides from 1 to ${most}`, ({ value: { width, height } }) =>
    fits(width) && fits(height) ? { width, height } : undefined,
  );
}

/** The size of an image or a map. */
export const pixels = sizeUpTo(LIMITS.side);

export function durationFrom(least: "zero" | "above zero"): Type<Duration> {
  const expected = `a duration ${least === "zero" ? "" : "above 0 "}in whole steps or in epochs, such as \`500 steps\``;
  return checked("duration", expected, ({ value }) => {
    const isWhole = value.unit === "epochs" || Number.isSafeInteger(value.count);
    return isWhole && (least === "zero" || value.count > 0) ? value : undefined;
  });
}

export const map = kindOf(["map"]);
export const stridedMap = checked("map", "a map with a stride, so not one stretched out of proportion", (value) =>
  value.stride === undefined ? undefined : { ...value, stride: value.stride },
);
export const rows = kindOf(["rows"]);
export const boxes = kindOf(["boxes"]);
export const samples = kindOf(["samples"]);
export const tensor = kindOf(TENSOR_KINDS, "a map, a vector, rows or a scalar");

/** The types that a def or block may name. None takes a layer or a function, so compilation ends. */
export const DECLARABLE_TYPES: ReadonlyMap<string, Type<unknown>> = new Map<string, Type<unknown>>([
  ["int", numberWhere("a whole number", Number.isInteger)],
  ["real", real],
  ...(["bool", "text", "size", "duration", ...TENSOR_KINDS, "boxes", "samples", "truth", "function"] as const).map(
    (kind) => [kind, kindOf([kind])] as const,
  ),
]);

export const layerPath: Type<string> = {
  read(operand, what) {
    const { place } = kindOf(["layer", "list"], "a layer").read(operand, what);
    if (!place) throw operand.site.error("wrong-type", what, "a layer, by its name", describe(operand.value));
    return place.path;
  },
};
