/**
 * Lets one engine carry on from another's proposals. Scores that nearly tie rank differently on
 * correct engines, so what follows a ranking can be compared only from the same outcome.
 */
import * as ir from "../ir/index.js";
import type { Program, Tensor } from "../ir/index.js";

/** The program's choices by name, to be added to the outputs of the engine that leads. */
export function choicesOf(program: Program): Record<string, Tensor> {
  const choices = ir.topologicalOrder(ir.rootsOf(program)).filter((node) => node.op === "choice");
  return Object.fromEntries(choices.map((node) => [node.attrs.name, node]));
}

/** The program with an input of the same name in place of each choice. */
export function pinChoices(program: Program): Program {
  return ir.rewrite(program, (node) => (node.op === "choice" ? ir.input(node.attrs.name, node.shape) : node));
}
