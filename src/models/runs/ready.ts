/** The trained detectors that come with the package. Each is a run, without what only resuming needs. */
import { existsSync, readdirSync } from "node:fs";
import { UserError } from "../../base/errors.js";
import { packagePath } from "../../system/paths.js";

export const READY_FOLDER = packagePath("ready");

/** `suavc/NAME` means a ready detector wherever the user has no such path of their own. */
export function locateModel(path: string): string {
  const [, name] = /^suavc\/([\w-]+)\/?$/.exec(path) ?? [];
  if (name === undefined || existsSync(path)) return path;
  const names = readdirSync(READY_FOLDER);
  if (names.includes(name)) return packagePath("ready", name);
  const all = names.map((each) => `suavc/${each}`);
  throw new UserError(`${path} does not exist`, `the ready detectors are ${all.join(" and ")}`);
}
