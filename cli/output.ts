/** Results go to standard output; progress, notes and errors to standard error. */
import { messageOf, UsageError, UserError } from "../src/base/errors.js";
import type { Provenance } from "../src/models/model-facts.js";

export interface JsonFlag {
  json?: boolean;
}

/** Names from users' files must not steer the terminal. */
function harmless(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}

export function log(line: string): void {
  process.stderr.write(`${harmless(line)}\n`);
}

export function printJson(result: unknown): void {
  process.stdout.write(`${JSON.stringify(result)}\n`);
}

export function printResult({ json }: JsonFlag, result: unknown, text: string): void {
  if (json) printJson(result);
  else process.stdout.write(`${harmless(text)}\n`);
}

export function logProvenance(path: string, { checkpoint, step, synthetic }: Provenance): void {
  log(`${path}: the ${checkpoint} checkpoint, from step ${step}`);
  if (synthetic) log("note: this model saw only SYNTHETIC data; train on real footage before you rely on it");
}

/** A path as one word of a command that the user may paste. */
export function shellWord(text: string): string {
  if (/^[\w./:@+-]+$/.test(text)) return text;
  return process.platform === "win32" ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Returns the exit status. */
export function reportFailure(error: unknown, json: boolean): number {
  const hint = error instanceof UserError ? error.hint : undefined;
  const diagnostics = error instanceof UserError && "diagnostics" in error ? error.diagnostics : undefined;
  const isExpected = error instanceof UserError || (error instanceof Error && "syscall" in error);
  // Diagnostics bring their own headings.
  log(diagnostics ? messageOf(error) : `${isExpected ? "error" : "internal error"}: ${messageOf(error)}`);
  if (hint) log(`  hint: ${hint}`);
  if (!isExpected)
    log(
      process.env.SUAVC_DEBUG && error instanceof Error
        ? `${error.stack}`
        : "  hint: this is a fault in suavc; SUAVC_DEBUG=1 shows where",
    );
  if (json) printJson({ error: messageOf(error), hint, diagnostics });
  return error instanceof UsageError ? 2 : 1;
}
