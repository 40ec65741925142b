/** Every built-in, by family. */
import { anchors } from "./anchors.js";
import { arithmetic } from "./arithmetic.js";
import { compileTime } from "./compile-time.js";
import type { Builtin, Builtins } from "./define.js";
import { layers } from "./layers.js";
import { maps } from "./maps.js";
import { matching } from "./matching.js";
import { stages } from "./stages.js";
import { training } from "./training.js";

/** By their headings in docs/reference.md. */
export const FAMILIES: Readonly<Record<string, Builtins>> = {
  Layers: layers,
  Maps: maps,
  Arithmetic: arithmetic,
  Boxes: anchors,
  "Two stages": stages,
  Matching: matching,
  Training: training,
  "Compile time": compileTime,
};

export const BUILTINS: ReadonlyMap<string, Builtin> = new Map(
  Object.values(FAMILIES).flatMap((family) => Object.entries(family)),
);
