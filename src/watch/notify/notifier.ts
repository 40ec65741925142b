/** Sends events to webhooks and brokers, from a thread of its own: a model blocks this one for seconds at a time. */
import { UsageError, UserError } from "../../base/errors.js";
import { counted } from "../../base/lists.js";
import { readAddress } from "../../system/address.js";
import { openThread } from "../../system/calls.js";
import type { Frame } from "../../vision/frame.js";
import type { Scaling } from "../../vision/scaling.js";
import type { WatchResult } from "../outputs/output.js";
import type { NotifyCalls } from "./notify-worker.js";

export interface Notifier {
  /** Returns at once. `pixels` are the result's frame. */
  send(result: WatchResult, pixels?: Frame): void;
  /** Sends what still waits, and gives an error for each receiver that missed events. */
  close(): Promise<UserError[]>;
}

/** In milliseconds: how long an interrupted watch waits for its last events to be delivered. */
const PARTING = 5000;

async function checkedAddress(given: string): Promise<string> {
  const address = await readAddress(given);
  const isSound = URL.canParse(address) && /^(https?:\/\/[^/]|mqtts?:\/\/[^/][^#]*$)/i.test(address);
  // Even a receiver's path may be its secret, so nothing of a wrong address is shown.
  if (isSound && !/^mqtt.*\/\/.*\/.*(\+|%2b|%23)/i.test(address)) return address;
  const hint =
    "As in https://host/hook or mqtt://user:password@host/topic. In a password, write / as %2F and # as %23.";
  throw new UsageError("--notify takes a webhook's URL, or a broker's with a topic that has no wildcard", hint);
}

/** Nothing where there are no receivers. */
export async function openNotifier(
  receivers: readonly string[],
  scaling: Scaling,
  { log = () => {}, signal }: { log?: (line: string) => void; signal?: AbortSignal },
): Promise<Notifier | undefined> {
  if (receivers.length === 0) return undefined;
  const addresses = await Promise.all(receivers.map(checkedAddress));
  const thread = openThread<NotifyCalls>("watch/notify/notify-worker.js", { addresses, scaling }, { log });
  let failure: Error | undefined;
  return {
    send({ source, frame, clock, events = [] }, pixels) {
      if (failure) throw failure;
      if (events.length === 0) return;
      const shown = events.some(({ event }) => event === "confirmed") ? pixels : undefined;
      thread.calls.send({ source, frame, clock }, events, shown).catch((error: Error) => (failure ??= error));
    },
    async close() {
      const tallies = await thread.calls.finish(signal?.aborted ? PARTING : undefined).finally(thread.close);
      if (failure) throw failure;
      return tallies.flatMap(({ name, delivered, undelivered, cause }) => {
        log(`${name}: delivered ${counted(delivered, "event")}`);
        return undelivered > 0 ? new UserError(`${name} did not get ${counted(undelivered, "event")}: ${cause}`) : [];
      });
    },
  };
}
