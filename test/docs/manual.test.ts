/** Holds the manual to the product: its specs compile, its commands parse, and its links lead somewhere. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { Command } from "commander";
import Slugger from "github-slugger";
import { describe, expect, test } from "vitest";
import { REFERENCE, renderReference } from "../../.ci/reference.js";
import { expectedIn } from "../../src/language/elaborate/contract.js";
import { compile, compileText } from "../../src/language/files.js";
import { packagePath } from "../../src/system/paths.js";
import { callsIn, callsShownIn, PAGES, tokensOf } from "./pages.js";

const commands = new Map<string, Command>();
for (const file of readdirSync(packagePath("cli/commands"))) {
  for (const value of Object.values(await import(packagePath("cli/commands", file)))) {
    if (!(value instanceof Command)) continue;
    value.option("--json").exitOverride();
    commands.set(
      value.name(),
      value.configureOutput({ writeErr() {} }).action(() => {}),
    );
  }
}

/** A mention in a sentence may leave arguments out and use placeholders, so only its names are checked. */
function expectKnown([name, ...args]: string[]) {
  expect([...commands.keys()]).toContain(name);
  const known = ["--help", ...commands.get(name).options.flatMap(({ long, short }) => [long, short])];
  for (const flag of args.flatMap((arg) => /^\[?(--?[a-z][\w-]*)/.exec(arg)?.[1] ?? []))
    expect(known, `suavc ${name}`).toContain(flag);
}

/** A block with no detector holds bindings, each of which must fit in scout. */
function compileBlock(text: string) {
  if (/^detector /m.test(text)) return expect(compileText(text, "example.suav").warnings).toEqual([]);
  for (const binding of text.split(/\n(?=\w)/)) {
    const path = binding.replace(/^override /, "");
    const section = expectedIn("train").includes(path.split(" ")[0]) ? "train." : "";
    compile(packagePath("specs/scout.suav"), { set: [section + path] });
  }
}

function anchorsOf(page: string) {
  const slugger = new Slugger();
  return tokensOf(page, "heading").map(({ text }) => slugger.slug(text));
}

describe.each(PAGES)("%s", (page) => {
  test("has specs that compile", () => {
    for (const { lang, text } of tokensOf(page, "code")) if (lang === "suav") compileBlock(text);
  });

  test("shows commands that exist", () => {
    for (const call of callsShownIn(page)) {
      expectKnown(call);
      expect(() => commands.get(call[0]).parse(call.slice(1), { from: "user" }), call.join(" ")).not.toThrow();
    }
    const mentions = tokensOf(page, "codespan").filter(({ text }) => /^(npx )?suavc [a-z]/.test(text));
    mentions.flatMap(({ text }) => callsIn(text)).forEach(expectKnown);
  });

  test("has links that resolve", () => {
    const links = [...tokensOf(page, "link"), ...tokensOf(page, "image")].map(({ href }) => href);
    const broken = links.filter((href) => {
      if (/^\w+:/.test(href)) return false;
      const [path, anchor] = href.split("#");
      const target = path ? posix.join(posix.dirname(page), path) : page;
      return !existsSync(packagePath(target)) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });
});

test("the table of commands has each one, with flags that exist", () => {
  const [{ rows }] = tokensOf("docs/commands.md", "table");
  const calls = rows.map(([{ tokens }]) => tokens[0].text.split(" "));
  calls.forEach(expectKnown);
  expect(new Set(calls.map(([name]) => name))).toEqual(new Set(commands.keys()));
});

test("the reference is fresh; `npm run regenerate` rewrites it", () => {
  expect(readFileSync(REFERENCE, "utf8")).toBe(renderReference());
});

// The ablations have a test of their own.
const specs = readdirSync(packagePath("specs"), { recursive: true }).filter((file) =>
  /^(?!ablations).*\.suav$/.test(file),
);

test.each(specs)("specs/%s compiles with no unexpected warning", (file) => {
  const path = packagePath("specs", file);
  if (file.startsWith("examples")) expect(readFileSync(path, "utf8").split("\n").length).toBeLessThan(80);
  // Whole frames would take it several times as long.
  const known = file === "quick/gc-faster-rcnn-quick.suav" ? ["pooled-crop"] : [];
  if (!file.startsWith("std")) return expect(compile(path).warnings.map(({ code }) => code)).toEqual(known);
  const library = `from "suavc/scout" import Scout\n${readFileSync(path, "utf8")}\ndetector User extends Scout {}`;
  expect(compileText(library, "user.suav").warnings).toEqual([]);
});
