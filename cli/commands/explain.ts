import { Command } from "commander";
import { printResult, type JsonFlag } from "../output.js";

export const explain = new Command("explain")
  .description("say what an error's code means, with a wrong and a right example")
  .argument("[code]", "such as map-size-mismatch; without one, the codes are listed")
  .action(async (code: string | undefined, flags: JsonFlag) => {
    const { CODES, explanationOf, formatExplanation } = await import("../../src/editor/explain.js");
    if (code === undefined) return printResult(flags, { codes: CODES }, CODES.join("\n"));
    const explanation = explanationOf(code);
    printResult(flags, explanation, formatExplanation(explanation));
  });
