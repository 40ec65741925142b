/** The names that the compiler itself reads from a detector, by section. Required ones have an example. */
interface Expected {
  readonly required: Readonly<Record<string, string>>;
  readonly optional: readonly string[];
}

const EXPECTED = new Map<string, Expected>([
  [
    "",
    {
      required: {
        classes: '["drone"]',
        image: "input(320x256, channels: 1)",
        output: "detect(boxes, scores: sigmoid(logits))",
      },
      optional: ["train"],
    },
  ],
  [
    "train",
    {
      required: {
        loss: "mean(binary_cross_entropy(logits[picked], picked.one_hot))",
        batch: "16",
        length: "3000 steps",
        optimizer: "adamw(rate: 0.001)",
      },
      optional: ["accumulate", "schedule", "average", "init", "freeze", "augment", "crop", "focus", "data"],
    },
  ],
]);

export function requiredIn(section: string): [name: string, example: string][] {
  return Object.entries(EXPECTED.get(section)?.required ?? {}).map(([name, value]) => [name, `${name} = ${value}`]);
}

export function expectedIn(section: string): string[] {
  return [...requiredIn(section).map(([name]) => name), ...(EXPECTED.get(section)?.optional ?? [])];
}

/** Whether the compiler reads this binding, so that nothing else need mention it. */
export function isReadByCompiler(section: string, name: string): boolean {
  return section === "train.loss" || expectedIn(section).includes(name);
}
