/** Takes the place of src/base/errors.ts in the generated module, where no command line shows a hint. */

export class UserError extends Error {
  constructor(message: string, hint?: string) {
    super(hint === undefined ? message : `${message}. ${hint}`);
  }
}

export class DivergedError extends UserError {}

export class UsageError extends UserError {}
