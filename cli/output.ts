/** Results go to standard output; progress, notes and errors to standard error. Secrets go to neither. */
import { fstatSync, writeFileSync } from "node:fs";
import { messageOf, UsageError, UserError } from "../src/base/errors.js";
import type { Provenance } from "../src/models/model-facts.js";
import { secretHider } from "../src/system/address.js";
import { makeWay } from "./waiting.js";

export interface JsonFlag {
  json?: boolean;
}

export const redacted = secretHider(process.argv);

/** Names from users' files must not steer the terminal. */
function harmless(text: string): string {
  return redacted(text).replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}

export function log(line: string): void {
  makeWay();
  process.stderr.write(`${harmless(line)}\n`);
}

/** `outlives` keeps the command running once standard output is lost, for the sake of its other outputs. */
export const stdout = { isLost: false, outlives: false };

export function loseStdout(error: NodeJS.ErrnoException): void {
  if (stdout.isLost) return;
  stdout.isLost = true;
  // A reader that has seen enough, such as `head`, is no fault of ours.
  if (error.code !== "EPIPE") {
    log(`error: cannot write to standard output: ${error.message}`);
    process.exitCode = 1;
  }
  if (!stdout.outlives) process.exit();
  log("note: standard output is lost; the other outputs carry on");
}

function print(line: string): void {
  if (stdout.isLost) return;
  const target = fstatSync(process.stdout.fd);
  // Whatever reads a pipe may write to the terminal too.
  if (process.stdout.isTTY || target.isFIFO()) makeWay(target.isFIFO());
  // Node's own stream takes a file's short write, as on a full disk, for a whole one.
  if (!target.isFile()) return void process.stdout.write(`${line}\n`);
  try {
    writeFileSync(process.stdout.fd, `${line}\n`);
  } catch (error) {
    loseStdout(error as NodeJS.ErrnoException);
  }
}

export function printJson(result: unknown): void {
  print(JSON.stringify(result, (_, value: unknown) => (typeof value === "string" ? redacted(value) : value)));
}

export function printResult({ json }: JsonFlag, result: unknown, text: string): void {
  if (json) printJson(result);
  else print(harmless(text));
}

export function logProvenance(path: string, { checkpoint, step, status, synthetic }: Provenance): void {
  log(`${path}: the ${checkpoint} checkpoint, from step ${step}`);
  if (status === "unfinished") log("note: its training had not reached its end");
  if (status === "diverged")
    log(`warning: its training diverged${step === 0 ? ", and these weights are untrained" : " later"}`);
  if (synthetic) log("note: this model saw only SYNTHETIC data; train on real footage before you rely on it");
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
