import { pathToFileURL } from "node:url";
import { OpenSpec } from "../../src/editor/open-spec.js";

/** A detector whose figures are easy to work out by hand. */
export const SMALL = `detector Small {
  classes = ["drone"]
  image = input(64x32, channels: 1)
  features = image
  score = Conv(1, kernel: 1)
  anchors = anchor_grid([[1x1]], over: [features])
  logits = per_anchor([score(features)], anchors)
  output = detect(anchors, scores: sigmoid(logits))
  train {
    picked = match_nearest(anchors, truth, count: 1)
    loss = mean(binary_cross_entropy(logits[picked], picked.one_hot))
    batch = 2
    length = 10 steps
    optimizer = sgd(rate: 0.1)
  }
}
`;

/** `SMALL` with the lines put where they belong. A binding replaces the one of its name. */
export function small(...lines: string[]): string {
  let [top, text] = ["", SMALL];
  for (const line of lines) {
    const [, inTrain] = /^train \{ (.*) \}$/.exec(line) ?? [];
    const member = inTrain ?? line;
    const old = new RegExp(`^( +)${/^\w+ =/.exec(member)?.[0] ?? "$^"}.*`, "m");
    if (/^(from|def|block|#)/.test(line)) top += `${line}\n`;
    else if (line.startsWith("detector")) text += `${line}\n`;
    else if (old.test(text)) text = text.replace(old, (_, indent) => indent + member);
    else if (inTrain) text = text.replace("    batch", `    ${member}\n    batch`);
    else text = text.replace("  train {", `  ${member}\n  train {`);
  }
  return top + text;
}

export const opened = (text: string) => new OpenSpec(pathToFileURL("/nowhere/small.suav").href, text, () => undefined);

/** `|` marks the cursor. */
export const marked = (text: string) => [opened(text.replace("|", "")), text.indexOf("|")] as const;
