/** What a score leaves out, and what makes it flatter. Every result carries this. */
import { z } from "zod";
import { counted } from "../base/lists.js";

export const REASONS = {
  trained: "trained on",
  gap: "too near in time to a training frame",
  unlabelled: "not labelled (--unlabelled empty takes such frames as empty sky)",
  repeated: "also in an earlier --data",
  split: "in another split (--split all scores every split)",
  sample: "not in the sample that training scores to save time (`suavc eval` scores all)",
};
export type Reason = keyof typeof REASONS;

export const scopeSchema = z.object({
  /** `seconds` is how long those that are frames of a video last. */
  leftOut: z
    .array(
      z.object({ reason: z.enum(Object.keys(REASONS) as Reason[]), images: z.int(), seconds: z.number().optional() }),
    )
    .readonly(),
  caveats: z.array(z.string()).readonly(),
});
export type Scope = z.infer<typeof scopeSchema>;

export const scopeOf = ({ leftOut = [], caveats = [] }: Partial<Scope>): Scope => ({ leftOut, caveats });

/** The lines that go beside a score. */
export function describeScope({ leftOut = [], caveats = [] }: Partial<Scope>): string[] {
  const lines = leftOut.map(({ reason, images, seconds }) => {
    const length = seconds === undefined ? "" : ` (${seconds.toFixed(1)} s of video)`;
    return `Left out ${counted(images, "image")}${length}: ${REASONS[reason]}.`;
  });
  return [...lines, ...caveats.map((caveat) => `Warning: ${caveat}`)];
}
