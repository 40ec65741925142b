/** Bounds far beyond any real spec. Past one, the compiler refuses at once instead of hanging. */
export const LIMITS = {
  /** Of one file. */
  characters: 200_000,
  files: 32,
  detectors: 64,
  overrides: 64,
  /** Bindings and sections of one detector. */
  members: 1000,
  /** Brackets, sections and `if`s inside one another. */
  nesting: 48,
  /** Operators and calls on the longest path through one expression. */
  chain: 200,
  /** Values that wait on one another while a detector is evaluated. */
  depth: 600,
  /** Expressions evaluated, and list items visited, for one graph. */
  steps: 200_000,
  side: 16_384,
  anchors: 20_000_000,
  weights: 1_000_000_000,
  diagnostics: 20,
} as const;
