/** Compiles and checks every variant, and names its folder after everything that decides its results. */
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { UsageError, UserError } from "../../base/errors.js";
import { compile, renderDiagnostics, type CheckedDetector, type Diagnostic } from "../../language/files.js";
import type { Size } from "../../vision/size.js";
import { requireLearnable } from "../training-data.js";
import type { OpenData, SweepData } from "./data.js";
import { digestOf, type Inputs } from "./inputs.js";
import type { Variant } from "./variants.js";

const DIGEST_CHARACTERS = 12;

export interface PreparedVariant extends Variant {
  readonly folder: string;
  /** Runs start from this, so the user's files may be edited while the sweep goes on. */
  readonly detector: CheckedDetector;
  readonly data: SweepData;
  /** As `inputsDigest`. */
  readonly digest: string;
}

interface Setting {
  readonly out: string;
  readonly steps: number;
  readonly size?: Size;
  readonly force?: boolean;
  readonly openData: OpenData;
  readonly inputs: Inputs;
  readonly log: (line: string) => void;
}

/** An axis usually includes the spec's own value, so one value that changes nothing is no cause for a warning. */
function warningsWorthShowing(variants: readonly PreparedVariant[]): Set<string> {
  const isShown = (warning: Diagnostic, { spec, set }: Variant) => {
    const item = set.find((text) => warning.code === "override-no-effect" && warning.excerpt[0] === text);
    if (item === undefined) return true;
    const rivals = variants.filter((other) => other.spec === spec && !other.set.includes(item));
    const hasItToo = ({ detector }: PreparedVariant) =>
      detector.warnings.some(({ message }) => message === warning.message);
    return rivals.length === 0 || rivals.some(hasItToo);
  };
  const shown = variants.flatMap((variant) => variant.detector.warnings.filter((warning) => isShown(warning, variant)));
  return new Set(shown.map((warning) => renderDiagnostics([warning])));
}

type Reading = Pick<Setting, "inputs" | "log">;

async function weightDigests({ name, plan }: CheckedDetector, { inputs, log }: Reading): Promise<string[]> {
  if (!plan) throw new UserError(`${name} has no train section, so a sweep cannot train it`);
  const digests: string[] = [];
  for (const { layer, source } of plan.init)
    digests.push(
      await (source.kind === "file" ? inputs.fileDigest(source.path) : inputs.hubDigest(source.repo, layer, log)),
    );
  return digests;
}

/** Of all that a variant's runs read, but for its spec. */
export async function inputsDigest(detector: CheckedDetector, data: SweepData, reading: Reading): Promise<string> {
  return digestOf([await reading.inputs.codeDigest(), data.digest, await weightDigests(detector, reading)]);
}

export async function prepareVariants(variants: readonly Variant[], setting: Setting): Promise<PreparedVariant[]> {
  const { out, steps, size, force = false, openData, log } = setting;
  const prepared: PreparedVariant[] = [];
  for (const variant of variants) {
    try {
      const detector = compile(variant.spec, { set: variant.set, size });
      // Missing weights are found out before the data, which is slow to read.
      await weightDigests(detector, setting);
      const alike = prepared.find((other) => isDeepStrictEqual(other.detector.classes, detector.classes));
      const data = alike?.data ?? (await openData(detector));
      const digest = await inputsDigest(detector, data, setting);
      const whole = digestOf([digest, detector.resolvedSource(), steps]);
      const folder = join(out, `${detector.name}-${whole.slice(0, DIGEST_CHARACTERS)}`);
      const twin = prepared.find((other) => other.folder === folder);
      if (twin) throw new UsageError(`${twin.name} and ${variant.name} are the same variant`, "leave one out");
      requireLearnable(detector, data, force);
      prepared.push({ ...variant, folder, detector, data, digest });
    } catch (error) {
      log(`nothing was trained; while checking ${variant.name}:`);
      throw error;
    }
  }
  for (const warning of warningsWorthShowing(prepared)) log(warning);
  return prepared;
}
