import { UsageError } from "../base/errors.js";
import { severityOf, suggest, type Code } from "../language/syntax/problems.js";
import { explanations } from "./explanations.js";

export const CODES = (Object.keys(explanations) as Code[]).sort();

/** Also takes the code as a message shows it: `error[syntax]:`. */
export function explanationOf(given: string) {
  const name = (/\[(.*)\]/.exec(given)?.[1] ?? given).toLowerCase();
  const code = CODES.find((known) => known === name);
  if (!code) throw new UsageError(`there is no code \`${name}\``, suggest(name, CODES) ?? "`suavc explain` lists them");
  return { code, severity: severityOf(code), ...explanations[code] };
}

export function formatExplanation({ code, severity, meaning, wrong, right }: ReturnType<typeof explanationOf>): string {
  const example = (title: string, lines: string) => `${title}\n${lines.replace(/^/gm, "    ")}`;
  return [`${severity}[${code}]`, meaning, example("Wrong:", wrong), example("Right:", right)].join("\n\n");
}
