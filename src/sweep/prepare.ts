/** Compiles and checks every variant, and names its folder after everything that decides its results. */
import { createRequire } from "node:module";
import { join } from "node:path";
import { compile, renderDiagnostics, type CheckedDetector, type Diagnostic } from "../compile.js";
import { mapClasses } from "../data/classes.js";
import { UsageError, UserError } from "../errors.js";
import type { Size } from "../plan.js";
import type { SweepData } from "./data.js";
import { digestOf, type Inputs } from "./inputs.js";
import type { Variant } from "./variants.js";

const DIGEST_CHARACTERS = 12;
const { version } = createRequire(import.meta.url)("suavc/package.json") as { version: string };

export interface PreparedVariant extends Variant {
  readonly folder: string;
  /** The resolved spec. Runs start from this, so the user's files may be edited while the sweep goes on. */
  readonly source: string;
}

interface Setting {
  readonly out: string;
  readonly steps: number;
  readonly size?: Size;
  readonly data: SweepData;
  readonly inputs: Inputs;
  readonly log: (line: string) => void;
}

interface Compiled {
  readonly variant: Variant;
  readonly warnings: readonly Diagnostic[];
}

/** An axis usually includes the spec's own value, so one value that changes nothing is no cause for a warning. */
function warningsWorthShowing(compiled: readonly Compiled[]): Set<string> {
  const isShown = (warning: Diagnostic, variant: Variant) => {
    const item = variant.set.find((text) => warning.file === "--set" && warning.excerpt[0] === text);
    const rivals = compiled.filter(
      (other) => other.variant.spec === variant.spec && !other.variant.set.includes(item!),
    );
    if (item === undefined || rivals.length === 0) return true;
    return rivals.some(({ warnings }) => warnings.some(({ message }) => message === warning.message));
  };
  return new Set(
    compiled.flatMap(({ variant, warnings }) =>
      warnings.filter((warning) => isShown(warning, variant)).map((warning) => renderDiagnostics([warning])),
    ),
  );
}

async function weightDigests({ name, plan }: CheckedDetector, inputs: Inputs): Promise<string[]> {
  if (!plan) throw new UserError(`${name} has no train section, so a sweep cannot train it`);
  const files = plan.init.flatMap(({ source }) => (source.kind === "file" ? source.path : []));
  return Promise.all(files.map((path) => inputs.fileDigest(path)));
}

export async function prepareVariants(variants: readonly Variant[], setting: Setting): Promise<PreparedVariant[]> {
  const { out, steps, size, data, inputs, log } = setting;
  const prepared: PreparedVariant[] = [];
  const compiled: Compiled[] = [];
  for (const variant of variants) {
    try {
      const detector = compile(variant.spec, { set: variant.set, size });
      for (const split of [data.train, data.val]) mapClasses(split, detector.classes);
      const source = detector.resolvedSource();
      const digest = digestOf([version, source, steps, data.digest, await weightDigests(detector, inputs)]);
      const folder = join(out, `${detector.name}-${digest.slice(0, DIGEST_CHARACTERS)}`);
      const twin = prepared.find((other) => other.folder === folder);
      if (twin) throw new UsageError(`${twin.name} and ${variant.name} are the same variant`, "leave one out");
      prepared.push({ ...variant, folder, source });
      compiled.push({ variant, warnings: detector.warnings });
    } catch (error) {
      log(`nothing was trained, because of the variant ${variant.name}:`);
      throw error;
    }
  }
  for (const warning of warningsWorthShowing(compiled)) log(warning);
  return prepared;
}
