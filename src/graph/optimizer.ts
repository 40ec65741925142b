export type Optimizer = {
  readonly rate: number;
  /** Applies to filters and matrices, never to biases or batch-norm weights. */
  readonly weightDecay: number;
  /** The largest norm of all gradients together; 0 means no limit. */
  readonly clip: number;
  /** By a weight's name: a factor of the rate for each row along its first axis. */
  readonly rowRates?: Readonly<Record<string, readonly number[]>>;
} & (
  | { readonly kind: "sgd"; readonly momentum: number }
  | { readonly kind: "adamw"; readonly beta1: number; readonly beta2: number }
  /** AdamW's settings are for the weights that are not wide matrices. */
  | { readonly kind: "muon"; readonly momentum: number; readonly beta1: number; readonly beta2: number }
);
