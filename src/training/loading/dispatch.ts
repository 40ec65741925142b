/**
 * Tells each drawer what to decode and to draw. Only this side holds the data set's labels: decoding keeps a thread's
 * garbage collector busy, and it would walk them all each time.
 */
import type { HostTensors } from "../../base/host-tensor.js";
import type { BatchSource, Drawer } from "./batches.js";
import type { Order } from "./frame-store.js";
import { scheduleOf, type TakenSample } from "./takes.js";

/** Returns a pure function from a step, counted from 0, to its batch. The drawers take the steps in turn. */
export function dispatcher(source: BatchSource, drawers: readonly Pick<Drawer, "lend" | "draw">[]) {
  const { sampleAt, takeAt, held } = scheduleOf(source);
  // A take is decoded and kept by one drawer, which lends its frames to the others.
  const keepers = drawers.map((calls) => ({ calls, sent: new Set<number>(), oldest: 0 }));
  const keeperOf = ({ take }: TakenSample) => (take === undefined ? undefined : keepers[take % keepers.length]);

  /** It must be sent at once, since it counts on what was sent before it. */
  const orderFor = (keeper: (typeof keepers)[number], samples: readonly TakenSample[]): Order => {
    const needed = [...new Set(samples.flatMap((sample) => (keeperOf(sample) === keeper ? sample.take! : [])))];
    const next = needed.length > 0 ? [Math.max(...needed) + keepers.length] : [];
    keeper.oldest = Math.min(...needed, Math.max(keeper.oldest, ...needed.map((take) => take - held)));
    const dropped = [...keeper.sent].filter((take) => take < keeper.oldest);
    const added = [...needed, ...next].filter((take) => !keeper.sent.has(take));
    for (const take of dropped) keeper.sent.delete(take);
    for (const take of added) keeper.sent.add(take);
    return { samples, needed, dropped, added: added.map((take) => [take, takeAt(take) ?? []]) };
  };

  return async (step: number): Promise<HostTensors> => {
    const { batch } = source.plan;
    const samples = Array.from({ length: batch }, (_, slot) => {
      const { image, transformed, take } = sampleAt(step * batch + slot);
      // A clip lists the time of every frame, which is too much to send with each.
      return { image: { ...image, clip: undefined }, transformed, take };
    });
    const maker = keepers[step % keepers.length]!;
    const lenders = keepers.filter((keeper) => keeper !== maker && samples.some((own) => keeperOf(own) === keeper));
    const lent = await Promise.all(lenders.map((lender) => lender.calls.lend(orderFor(lender, samples))));
    return maker.calls.draw(step, orderFor(maker, samples), lent.flat());
  };
}
