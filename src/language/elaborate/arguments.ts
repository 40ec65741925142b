/** Pairs a call's arguments with parameters. The static pass and the evaluator share it. */
import type { Code, Details } from "../syntax/problems.js";
import type { Parameter, Span, Word } from "../syntax/tree.js";

export interface Slot {
  readonly name: string;
  readonly required: boolean;
}

export type Complain = <C extends Code>(span: Span | undefined, code: C, ...details: Details<C>) => void;

export function slotsOf(parameters: readonly Parameter[]): Slot[] {
  return parameters.map(({ name, fallback }) => ({ name: name.text, required: !fallback }));
}

/** `complain` gets no span when the fault lies with the call as a whole. */
export function pairArguments<Arg extends { readonly name?: Word }>(
  callee: string,
  slots: readonly Slot[],
  args: readonly Arg[],
  spanOf: (arg: Arg) => Span,
  complain: Complain,
): Map<string, Arg> {
  const names = slots.map(({ name }) => name);
  const known = new Set(names);
  const paired = new Map<string, Arg>();
  let named = false;
  for (const [position, arg] of args.entries()) {
    named ||= arg.name !== undefined;
    const name = arg.name?.text ?? (named ? undefined : names[position]);
    const span = arg.name?.span ?? spanOf(arg);
    if (name === undefined) complain(span, "extra-argument", callee, names);
    else if (!known.has(name)) complain(span, "unknown-argument", callee, name, names);
    else if (paired.has(name)) complain(span, "duplicate-name", name);
    else paired.set(name, arg);
  }
  // A misspelt argument is most likely the missing one.
  const missing = paired.size === args.length && slots.find(({ name, required }) => required && !paired.has(name));
  if (missing) complain(undefined, "missing-argument", callee, missing.name);
  return paired;
}
