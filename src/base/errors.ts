/** A fault in the user's spec, data or machine: shown as a message, with exit status 1. */
export class UserError extends Error {
  constructor(
    message: string,
    /** What to do about it. */
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** A wrong call: exit status 2. */
export class UsageError extends UserError {}

/** A loss, a weight or a model's output is no longer finite. */
export class DivergedError extends UserError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
