export type Optimizer = {
  readonly rate: number;
  /** Applies to filters and matrices, never to biases or batch-norm weights. */
  readonly weightDecay: number;
  /** The largest norm of all gradients together; 0 means no limit. */
  readonly clip: number;
} & (
  | { readonly kind: "sgd"; readonly momentum: number }
  | { readonly kind: "adamw"; readonly beta1: number; readonly beta2: number }
  /** AdamW's settings are for the weights that are not wide matrices. */
  | { readonly kind: "muon"; readonly momentum: number; readonly beta1: number; readonly beta2: number }
);
