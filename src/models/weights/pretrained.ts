/** Takes a layer's starting weights from a safetensors file: all of them, or none. */
import { readFile } from "node:fs/promises";
import { messageOf, UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { isOfNetwork, sameShape, type Variable } from "../../graph/ir/index.js";
import { deployedWeights } from "../../graph/passes/average.js";
import type { Pretrained } from "../../language/plan.js";
import { decodeSafetensors, type Safetensors } from "./safetensors.js";

const LISTED = 12;
/** What DataParallel, torch.compile and Lightning put before every name of a model that they wrap. */
const WRAPPERS = /^((module|_orig_mod|model)\.)*/;

export interface PretrainedWeights {
  /** By the variables' own names. */
  readonly tensors: HostTensors;
  /** The parts of the file that the layer does not take, such as `fc` and `layer4.2`. */
  readonly unused: string[];
}

export async function loadPretrained(
  init: Pretrained,
  variables: readonly Variable[],
  log: (line: string) => void,
): Promise<PretrainedWeights> {
  const scope = `${init.layer}.`;
  const wanted = variables.filter((variable) => isOfNetwork(variable) && variable.name.startsWith(scope));
  if (wanted.length === 0) {
    throw new UserError(
      `${init.layer} has no weights in use, so there is nothing to load into it.`,
      "Name another layer in train.init, or take this entry out.",
    );
  }
  const source = init.source.kind === "hub" ? init.source.repo : init.source.path;
  const file = init.source.kind === "hub" ? await readFromHub(source, init.layer, log) : await readLocal(source);
  const stored = Object.keys(file.tensors);
  const needed = wanted.map(({ name }) => name.slice(scope.length));
  const prefix = prefixOf(stored, needed, scope);
  const keys = needed.map((name) => prefix + name);

  const problems = wanted.flatMap((variable, i) => problemWith(keys[i]!, variable, file) ?? []);
  if (problems.length > 0) {
    const shown =
      problems.length > LISTED ? [...problems.slice(0, LISTED), `and ${problems.length - LISTED} more`] : problems;
    const spare = foldUnused(stored, keys).slice(0, LISTED);
    throw new UserError(
      [`${source} does not fit ${init.layer}, in ${problems.length} of ${wanted.length} weights:`, ...shown].join(
        "\n  ",
      ),
      "A weight's name is the path of its layer in the spec, and its shape is PyTorch's." +
        (spare.length > 0 ? ` The file also holds ${spare.join(", ")}.` : ""),
    );
  }
  return {
    tensors: Object.fromEntries(wanted.map(({ name }, i) => [name, file.tensors[keys[i]!]!])),
    unused: foldUnused(stored, keys),
  };
}

async function readLocal(path: string): Promise<Safetensors> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") throw new UserError(`The weights file ${path} does not exist.`);
    if (error.code === "EISDIR") throw new UserError(`${path} is a folder.`, "Name the .safetensors file in it.");
    throw new UserError(`Cannot read the weights file ${path}: ${messageOf(error)}`);
  });
  const file = decodeSafetensors(bytes, path);
  return { ...file, tensors: deployedWeights(file.tensors) };
}

async function readFromHub(repo: string, layer: string, log: (line: string) => void): Promise<Safetensors> {
  // The hub's client is slow to import, and most runs never need it.
  const { hubWeights } = await import("./hub.js");
  const { bytes, folder } = await hubWeights(repo, layer, log);
  try {
    return decodeSafetensors(bytes, `The cached copy of ${repo}`);
  } catch (error) {
    throw new UserError(messageOf(error), `Delete ${folder}, and the next run downloads it again.`);
  }
}

/**
 * What the file puts before the layer's own names: usually nothing, but a wrapped model has the
 * wrapper's name there, and a whole detector's checkpoint has the layer's.
 */
function prefixOf(stored: readonly string[], needed: readonly string[], scope: string): string {
  const names = new Set(stored);
  const wrappers = new Set(["", ...stored.map((name) => WRAPPERS.exec(name)![0])]);
  const found = (prefix: string) => needed.filter((name) => names.has(prefix + name)).length;
  return [...wrappers]
    .flatMap((wrapper) => [wrapper + scope, wrapper])
    .reduce((best, prefix) => (found(prefix) > found(best) ? prefix : best), "");
}

function problemWith(key: string, { shape }: Variable, { tensors, skipped }: Safetensors): string | undefined {
  if (Object.hasOwn(skipped, key)) return `${key} is ${skipped[key]}, not F32, F16, BF16 or F64`;
  if (!Object.hasOwn(tensors, key)) return `${key} is missing`;
  const tensor = tensors[key]!;
  if (tensor.data instanceof Int32Array) return `${key} is I32, not F32, F16, BF16 or F64`;
  if (!sameShape(tensor.shape, shape)) {
    return `${key} is [${tensor.shape.join(", ")}] in the file and [${shape.join(", ")}] in the spec`;
  }
  for (const value of tensor.data) if (!Number.isFinite(value)) return `${key} holds ${value}`;
  return undefined;
}

/** Each unused name is cut to its shortest prefix under which nothing is used. */
function foldUnused(stored: readonly string[], used: readonly string[]): string[] {
  const prefixes = (name: string) => name.split(".").map((_, i, parts) => parts.slice(0, i + 1).join("."));
  const inUse = new Set(used.flatMap(prefixes));
  const folded = stored
    .filter((name) => !name.endsWith("num_batches_tracked"))
    .flatMap((name) => prefixes(name).find((prefix) => !inUse.has(prefix)) ?? []);
  return [...new Set(folded)].sort(new Intl.Collator("en", { numeric: true }).compare);
}
