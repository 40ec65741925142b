import { UserError } from "../errors.js";

const EXAMPLES_SHOWN = 3;

/** Gathers a label file's faults by kind, so that one message shows them all. */
export class Problems {
  private readonly entriesByKind = new Map<string, string[]>();

  constructor(private readonly source: string) {}

  add(kind: string, entry: string): void {
    const entries = this.entriesByKind.get(kind) ?? [];
    entries.push(entry);
    this.entriesByKind.set(kind, entries);
  }

  toError(): UserError {
    const total = [...this.entriesByKind.values()].flat().length;
    const lines = [...this.entriesByKind].flatMap(([kind, entries]) => [
      `  ${kind} (${entries.length}):`,
      ...entries.slice(0, EXAMPLES_SHOWN).map((entry) => `    ${entry}`),
      ...(entries.length > EXAMPLES_SHOWN ? [`    and ${entries.length - EXAMPLES_SHOWN} more`] : []),
    ]);
    return new UserError([`${this.source} has ${total} ${total === 1 ? "problem" : "problems"}`, ...lines].join("\n"));
  }

  throwIfAny(): void {
    if (this.entriesByKind.size > 0) throw this.toError();
  }
}
