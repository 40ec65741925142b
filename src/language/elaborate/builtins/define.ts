/** How a built-in is declared: its documentation, typed parameters, and what it computes. */
import { pairArguments, type Complain, type Slot } from "../arguments.js";
import type { Site } from "../run.js";
import type { Type } from "../types.js";
import type { Apply, Given, Place, Value } from "../values.js";

export interface Builtin {
  readonly doc: string;
  /** Absent for a value, such as `truth`, which is named and not called. */
  readonly slots?: readonly Slot[];
  /** Each slot as the reference shows it: `kernel`, `stride = 1` or `weight_std ?`. */
  readonly parameters?: readonly string[];
  value(name: string, site: Site): Value;
}
export type Builtins = Readonly<Record<string, Builtin>>;

type Parameters = Readonly<Record<string, Type<unknown>>>;
type Arguments<P extends Parameters> = { readonly [Name in keyof P]: P[Name] extends Type<infer T> ? T : never };

export function pairGiven(name: string, slots: readonly Slot[], args: readonly Given[], site: Site) {
  const complain: Complain = (span, code, ...details) => {
    throw site.at(span ?? site.span).error(code, ...details);
  };
  return pairArguments(name, slots, args, (arg) => arg.site.span, complain);
}

function slotsFor(parameters: Parameters): Slot[] {
  return Object.entries(parameters).map(([name, { fallback }]) => ({ name, required: !fallback }));
}

function readArguments<P extends Parameters>(callee: string, parameters: P, args: readonly Given[], site: Site) {
  const paired = pairGiven(callee, slotsFor(parameters), args, site);
  const entries = Object.entries(parameters).map(([name, type]) => {
    const given = paired.get(name);
    if (!given) return [name, type.fallback?.value];
    return [name, type.read({ value: given.value, site: site.at(given.site.span) }, `\`${name}\` of \`${callee}\``)];
  });
  return Object.fromEntries(entries) as Arguments<P>;
}

function written([name, { fallback }]: [string, Type<unknown>]): string {
  if (!fallback) return name;
  const isLiteral = Array.isArray(fallback.value) || ["number", "boolean", "string"].includes(typeof fallback.value);
  return isLiteral ? `${name} = ${JSON.stringify(fallback.value)}` : `${name} ?`;
}

function callable(doc: string, parameters: Parameters, applyAs: (name: string) => Apply): Builtin {
  return {
    doc,
    slots: slotsFor(parameters),
    parameters: Object.entries(parameters).map(written),
    value: (name) => ({ kind: "function", name, apply: applyAs(name) }),
  };
}

export function builtin<P extends Parameters>(
  doc: string,
  parameters: P,
  compute: (args: Arguments<P>, site: Site) => Value,
): Builtin {
  return callable(
    doc,
    parameters,
    (name) => (args, site) => compute(readArguments(name, parameters, args, site), site),
  );
}

/** A built-in whose weights are named by where it is bound. */
export function placed<P extends Parameters>(
  doc: string,
  parameters: P,
  compute: (settings: Arguments<P>, place: Place, site: Site, name: string) => Value,
): Builtin {
  return callable(doc, parameters, (name) => (given, madeAt, place) => {
    if (!place) throw madeAt.error("unnamed-layer", name);
    const site = madeAt.inLayer(place.path);
    return compute(readArguments(name, parameters, given, site), place, site, name);
  });
}

/** A layer is made from its settings, then applied to its inputs. */
export function layerOn<P extends Parameters, Inputs extends Parameters>(
  doc: string,
  parameters: P,
  inputs: Inputs,
  compute: (settings: Arguments<P>, inputs: Arguments<Inputs>, place: Place, site: Site) => Value,
): Builtin {
  return placed(doc, parameters, (settings, place, _, name) => {
    const apply: Apply = (args, appliedAt) => {
      const site = appliedAt.inLayer(place.path);
      return compute(settings, readArguments(place.path, inputs, args, site), place, site);
    };
    return { kind: "layer", name, place, apply };
  });
}

/** A layer of one input. */
export function layer<P extends Parameters, Input>(
  doc: string,
  parameters: P,
  input: Type<Input>,
  compute: (settings: Arguments<P>, x: Input, place: Place, site: Site) => Value,
): Builtin {
  return layerOn(doc, parameters, { x: input }, (settings, { x }, place, site) => compute(settings, x, place, site));
}
