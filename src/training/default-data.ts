/** The data that a run takes when the command names none. */
import { realpath } from "node:fs/promises";
import { relative, sep } from "node:path";
import { UserError } from "../base/errors.js";
import { defaultSyntheticData } from "../data/synth/index.js";
import type { TrainingPlan } from "../language/plan.js";
import { specDigest } from "../models/runs/pins.js";
import { packagePath } from "../system/paths.js";
import { readJson } from "../system/text.js";

/** Each shipped detector's digest, by its path under specs/. `npm run regenerate` writes it. */
export const SHIPPED_DIGESTS = packagePath("specs", "shipped.json");

async function isAsShipped(path: string): Promise<boolean> {
  const digests = await readJson(SHIPPED_DIGESTS, (content) => content as Record<string, string>);
  const name = relative(await realpath(packagePath("specs")), await realpath(path)).replaceAll(sep, "/");
  return digests[name] === (await specDigest(path));
}

/** Synthetic data is for trying the shipped specs: nobody's own detector should get it by oversight. */
export async function defaultData(spec: string, { data }: TrainingPlan, log: (line: string) => void): Promise<string> {
  if (data?.kind === "folder") return data.path;
  if (data && (await isAsShipped(spec)) && (await isAsShipped(data.declaredIn))) return defaultSyntheticData(log);
  throw new UserError(
    `${spec} has no data to train on${data ? ": only unmodified shipped specs fall back on synthetic data" : ""}`,
    "pass --data FOLDER; `suavc synth FOLDER` makes a synthetic set to try",
  );
}
