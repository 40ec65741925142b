/** Every built-in, by family. */
import { anchors } from "./anchors.js";
import { arithmetic } from "./arithmetic.js";
import { compileTime } from "./compile-time.js";
import type { Builtin } from "./define.js";
import { layers } from "./layers.js";
import { maps } from "./maps.js";
import { matching } from "./matching.js";
import { stages } from "./stages.js";
import { training } from "./training.js";

export const BUILTINS: ReadonlyMap<string, Builtin> = new Map(
  [layers, maps, arithmetic, anchors, stages, matching, training, compileTime].flatMap((family) =>
    Object.entries(family),
  ),
);
