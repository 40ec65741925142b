import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { printProgram } from "../../../src/graph/ir/print.js";
import { verify } from "../../../src/graph/ir/verify.js";
import { compileText, SpecError } from "../../../src/language/files.js";

/** The smallest detector that trains. `top` goes ahead of it, `body` in it, and `train` in its train section. */
export function tiny({ top = "", body = "", train = "", features = "image" } = {}) {
  const lines = [
    top,
    "detector Tiny {",
    '  classes = ["drone"]',
    "  image = input(32x16, channels: 1)",
    body && `  ${body}`,
    `  features = ${features}`,
    "  score = Conv(len(classes), kernel: 1, stride: 8)",
    "  anchors = anchor_grid([[1x1]], over: [score(features)])",
    "  logits = per_anchor([score(features)], anchors)",
    "  output = detect(anchors, scores: sigmoid(logits))",
    "  train {",
    "    picked = match_nearest(anchors, truth, count: 1)",
    "    loss { cls = mean(binary_cross_entropy(logits[picked], picked.one_hot)) }",
    "    batch = 2",
    "    length = 10 steps",
    "    optimizer = sgd(rate: 0.1)",
    train && `    ${train}`,
    "  }",
    "}",
  ];
  return lines.filter(Boolean).join("\n");
}

export const build = (text: string, ...set: string[]) => compileText(text, "tiny.suav", { set });

/** The errors, or else the warnings. Anything else that is thrown fails the test. */
export function diagnosticsOf(compile: () => { warnings }) {
  try {
    return compile().warnings;
  } catch (error) {
    if (error instanceof SpecError) return error.diagnostics;
    throw error;
  }
}

export const codesOf = (text: string, ...set: string[]) =>
  diagnosticsOf(() => build(text, ...set)).map(({ code }) => code);

/** Everything that a detector compiles to, with its graphs verified. Where `synthetic()` was written is left out. */
export function essence(detector) {
  const { name, classes, size, channels, plan } = detector;
  const { selected, rule } = detector.deployment({ batch: ir.ANY_BATCH });
  const programs = [selected, plan ? detector.losses({ truthCapacity: 3 }) : {}].map((outputs) => ({ outputs }));
  programs.forEach(verify);
  const data = plan?.data?.kind === "synthetic" ? "synthetic" : plan?.data;
  return { name, classes, size, channels, rule, plan: { ...plan, data }, graphs: programs.map(printProgram) };
}

export function expectResolvedAlike(detector) {
  const text = detector.resolvedSource();
  expect(text).not.toMatch(/^from |extends |override /m);
  expect(essence(compileText(text, "/elsewhere/spec.suav"))).toEqual(essence(detector));
}

export const shapesOf = (roots) => Object.fromEntries(ir.variablesOf(roots).map(({ name, shape }) => [name, shape]));

export function folderWith(files: Record<string, string | Buffer>) {
  const folder = mkdtempSync(join(tmpdir(), "suavc-spec-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
