/** Every diagnostic's code and wording. Each has a snapshot in test/language/elaborate, and an explanation in src/editor. */
import { distance } from "fastest-levenshtein";

export interface Wording {
  readonly message: string;
  readonly hint?: string;
}

const LONGEST_NAME_COMPARED = 64;
const MOST_CHOICES_LISTED = 12;

/** The nearest spelling, if about a third of the letters or fewer differ. */
export function suggest(name: string, known: Iterable<string>): string | undefined {
  if (name.length > LONGEST_NAME_COMPARED) return undefined;
  const letters = (word: string) => [...word].sort().join("");
  let best: string | undefined;
  let nearest = Math.max(1, Math.round(name.length / 3)) + 1;
  const candidates = [...known];
  for (const candidate of candidates) {
    const edits = distance(name.toLowerCase(), candidate.toLowerCase());
    const apart = edits === 2 && letters(name) === letters(candidate) ? 1 : edits;
    if (apart < nearest && apart < name.length && candidate !== name) [best, nearest] = [candidate, apart];
  }
  // Other tools' names often add a word to ours, as `copy_paste` does.
  best ??= candidates.find((candidate) => candidate.length > 3 && name.split("_").slice(1).includes(candidate));
  return best && `did you mean \`${best}\`?`;
}

function suggestOrList(name: string, known: readonly string[]): string | undefined {
  const listed = known.slice(0, MOST_CHOICES_LISTED).map((choice) => `\`${choice}\``);
  const more = known.length > listed.length ? " and more" : "";
  return suggest(name, known) ?? (known.length > 0 ? `choose from ${listed.join(", ")}${more}` : undefined);
}

const say = (message: string, hint?: string): Wording => ({ message, hint });

const files = {
  "unreadable-file": (name: string, cause: string, neighbours: readonly string[]) =>
    say(`cannot read ${name}: ${cause}`, suggestOrList(name, neighbours)),
  "unexpected-character": (character: string, hint?: string) => say(`${character} cannot be used here`, hint),
  syntax: (expected: string, found: string, hint?: string) => say(`expected ${expected}, but found ${found}`, hint),
  "ambiguous-pipe": () =>
    say("a pipe after `else` needs parentheses", "write `else (x -> f)`, or `(if c then a else b) -> f`"),
  "too-large": (what: string, limit: number) => say(`${what}: the limit is ${limit.toLocaleString("en-US")}`),
  "import-cycle": (name: string) =>
    say(`${name} imports itself, directly or through other files`, "move what they share to a file of its own"),
  "unknown-import": (file: string, name: string, known: readonly string[]) =>
    say(`"${file}" declares no \`${name}\``, suggestOrList(name, known)),
  "no-detector": (file: string) =>
    say(`${file} declares no detector`, "add `detector Name { ... }`, or import this file from a spec that has one"),
};

const names = {
  "unknown-name": (name: string, known: Iterable<string>, otherwise?: string) =>
    say(`\`${name}\` is not defined`, suggest(name, known) ?? otherwise),
  "unknown-type": (name: string, known: readonly string[]) =>
    say(`\`${name}\` is not a type`, suggestOrList(name, known)),
  "unknown-field": (owner: string, name: string, known: readonly string[]) =>
    say(`${owner} has no \`${name}\``, suggestOrList(name, known)),
  "duplicate-name": (name: string, hint?: string) => say(`\`${name}\` is given twice`, hint),
  "unused-name": (name: string, what: string, meaningful: readonly string[]) =>
    say(`nothing uses the ${what} \`${name}\``, suggest(name, meaningful) ?? "use it or remove it"),
  "missing-binding": (owner: string, missing: readonly (readonly [name: string, example: string])[]) =>
    say(`${owner} must define ${missing.map(([name]) => `\`${name}\``).join(", ")}`, `for example: ${missing[0]?.[1]}`),
  recursion: (name: string) =>
    say(
      `\`${name}\` is defined in terms of itself`,
      "declarations cannot recurse; repeat with `[... for i in range(n)]`",
    ),
  "misused-name": (name: string, is: string, hint?: string) => say(`\`${name}\` ${is}`, hint),
  "unknown-argument": (callee: string, name: string, known: readonly string[]) =>
    say(`\`${callee}\` has no argument \`${name}\``, suggestOrList(name, known)),
  "missing-argument": (callee: string, name: string) => say(`\`${callee}\` needs the argument \`${name}\``),
  "extra-argument": (callee: string, known: readonly string[]) =>
    say(`\`${callee}\` has no place for this argument`, `it takes (${known.join(", ")}), and named ones come last`),
  "unknown-override": (detector: string, path: string, name: string, known: readonly string[]) =>
    say(`${detector} has no \`${path}\``, suggestOrList(name, known)),
  "override-kind": (path: string, was: string, is: string) =>
    say(`\`${path}\` is ${was}, and cannot become ${is}`, "an override keeps the kind of value"),
  "override-no-effect": (path: string) => say(`overriding \`${path}\` changes nothing in the compiled detector`),
};

const values = {
  "wrong-type": (what: string, expected: string, found: string, hint?: string) =>
    say(`${what} must be ${expected}, but it is ${found}`, hint),
  "out-of-range": (what: string, expected: string, found: string) =>
    say(`${what} must be ${expected}, but it is ${found}`),
  "bad-operands": (operator: string, found: readonly string[]) =>
    say(`\`${operator}\` cannot take ${found.join(" and ")}`),
  "not-finite": () => say("this is not a finite number", "look for a division by zero, or a root or log out of range"),
  "not-callable": (found: string) => say(`${found} cannot be applied`, "only layers, functions and lists of them can"),
  "circular-value": () => say("this value depends on itself", "each name is defined once; give each step its own name"),
  "requirement-failed": (message: string) => say(message),
  "unnamed-layer": (name: string) =>
    say(
      `this \`${name}\` has no name for its weights`,
      `bind it first, as in \`layer = ${name}(...)\`, then apply \`layer\`; a def that makes layers is capitalised`,
    ),
};

const graphs = {
  "map-size-mismatch": (hint: string) => say("these maps have different sizes or strides", hint),
  "channel-mismatch": (message: string, hint?: string) => say(message, hint),
  "map-too-small": (what: string, found: string, hint: string) => say(`${what} cannot work on ${found}`, hint),
  "box-set-mismatch": () =>
    say("these belong to different box sets", "`rows[picked]` gives the rows that belong to the samples `picked`"),
  "anchor-mismatch": (message: string) => say(message, "give one map for each level of `anchor_grid`, in its order"),
  "anchor-exceeds-field": (levels: readonly { anchors: readonly string[]; stride: number; field: number }[]) => {
    const each = levels.map(
      ({ anchors, stride, field }) => `${anchors.join(", ")} at stride ${stride}, where a cell sees ${field}x${field}`,
    );
    return say(
      `an anchor exceeds its level's receptive field: ${each.join("; ")}`,
      "move it to a coarser level, or add convolutions ahead of this one",
    );
  },
  "raw-scores": () => say("these scores are logits, not values from 0 to 1", "pass them through `sigmoid` first"),
  "shared-layer-mismatch": (name: string, first: string, second: string) =>
    say(`\`${name}\` is ${first} in one use and ${second} in another`, "uses of one layer share its weights"),
  "training-only": (what: string) =>
    say(`${what} exists only in training`, "only the loss may depend on it; `output` may not"),
  "size-dependent-weights": (name: string) =>
    say(`the weight \`${name}\` depends on the input's size`, "one set of weights must serve every size"),
  "constant-loss": (name: string) =>
    say(`the loss \`${name}\` depends on no weight`, "comparisons, matching and `stop_gradient` pass no gradient"),
  "untrained-weights": (name: string) =>
    say(`\`output\` reads \`${name}\`, but no loss trains it`, "add a loss term that depends on it"),
  "no-weights": (name: string) => say(`\`${name}\` has no weights in use, so there is nothing to load or freeze`),
  "pooled-crop": (crop: string, frame: string) =>
    say(
      `global pooling spans a ${crop} crop in training, but the whole ${frame} input afterwards`,
      `train with \`crop = ${frame}\`, or use an input of ${crop}, in which larger frames are tiled`,
    ),
  "shared-norm": (name: string, maps: number) =>
    say(
      `\`${name}\` normalises ${maps} maps by their own statistics in training, but all by one set afterwards`,
      "use `LayerNorm`, or a `BatchNorm` for each map",
    ),
  "frozen-unloaded": (name: string, others: number) =>
    say(
      `the batch norm \`${name}\` is frozen with no pretrained weights${others > 0 ? `, as are ${others} more` : ""}`,
      "its statistics would stay at 0 and 1: load them in `train.init`, or drop `frozen`",
    ),
};

const catalogue = { ...files, ...names, ...values, ...graphs };

export type Code = keyof typeof catalogue;
export type Details<C extends Code> = Parameters<(typeof catalogue)[C]>;

export const problems: { readonly [C in Code]: (...details: Details<C>) => Wording } = catalogue;

const WARNINGS: Code[] = [
  "override-no-effect",
  "anchor-exceeds-field",
  "pooled-crop",
  "shared-norm",
  "frozen-unloaded",
];

export const severityOf = (code: Code) => (WARNINGS.includes(code) ? "warning" : "error");
