import { existsSync } from "node:fs";
import { packagePath } from "../system/paths.js";

/** `specs/NAME.suav` means the shipped spec wherever the user has no such file of their own. */
export function locateSpec(path: string): string {
  const mayBeShipped = /^(\.[\\/])?specs([\\/][\w-]+)+\.suav$/.test(path) && !existsSync(path);
  return mayBeShipped && existsSync(packagePath(path)) ? packagePath(path) : path;
}
