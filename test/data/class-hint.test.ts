import { parse } from "shell-quote";
import { expect, test } from "vitest";
import { numberClasses } from "../../src/data/classes.js";
import { build, tiny } from "../language/elaborate/support.js";

test("the hint for unknown classes can be pasted into a spec, and into a shell", () => {
  const names = ['5" quad', "wing\\fixed", "$HOME's", "无人机"];
  const categories = names.map((name, id) => ({ id, name }));
  const drafts = [{ categories, entries: [{ boxes: categories.map((category) => ({ category })) }] }];
  const { hint } = numberClasses(drafts, drafts, ["drone"], undefined);
  expect(build(tiny(), /classes = \[.*\]/.exec(hint)[0]).classes).toEqual(names);
  expect(parse(/such as (.*), where ROLE/.exec(hint)[1])).toEqual([names.map((name) => `${name}=ROLE`).join()]);
});
