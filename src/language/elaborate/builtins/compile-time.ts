/** Built-ins on lists, numbers and sizes, which leave nothing in the graph. */
import { LIMITS } from "../../syntax/limits.js";
import { Lazy } from "../run.js";
import { kindOf, positive, real, whole } from "../types.js";
import { numberValue } from "../values.js";
import { builtin, type Builtins } from "./define.js";

export const compileTime: Builtins = {
  len: builtin("The number of items in a list.", { list: kindOf(["list"]) }, ({ list }) =>
    numberValue(list.items.length),
  ),

  range: builtin("The list 0, 1, ... up to `count` - 1.", { count: whole(0, LIMITS.steps) }, ({ count }, site) => {
    site.run.spend("steps", count, site);
    return { kind: "list", items: Array.from({ length: count }, (_, index) => new Lazy(() => numberValue(index))) };
  }),

  floor: builtin("The largest whole number not above x.", { x: real }, ({ x }) => numberValue(Math.floor(x))),

  size: builtin("A size whose sides are computed.", { width: positive, height: positive }, (value) => ({
    kind: "size",
    value,
  })),
};
