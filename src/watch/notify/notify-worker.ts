/** The thread behind a notifier. */
import { randomUUID } from "node:crypto";
import { workerData } from "node:worker_threads";
import { cropAround } from "../../media/pictures.js";
import { serveThread } from "../../system/calls.js";
import type { Frame } from "../../vision/frame.js";
import { scaleFrame, type Scaling } from "../../vision/scaling.js";
import type { WatchEvent, WatchResult } from "../outputs/output.js";
import { Outbox } from "./outbox.js";
import { receiverAt } from "./receivers.js";

const { addresses, scaling } = workerData as { addresses: string[]; scaling: Scaling };

const calls = {
  async send(place: Pick<WatchResult, "source" | "frame" | "clock">, events: readonly WatchEvent[], pixels?: Frame) {
    const scaled = pixels && scaleFrame(pixels, scaling);
    for (const event of events) {
      const crop = scaled && event.event === "confirmed" ? await cropAround(scaled, event.box) : undefined;
      // A message may arrive twice, when the answer to it is lost, and its id tells so.
      const message = JSON.stringify({ id: randomUUID(), ...place, ...event, crop: crop?.toString("base64") });
      for (const outbox of outboxes) outbox.add(message);
    }
  },
  finish: (milliseconds?: number) => Promise.all(outboxes.map((outbox) => outbox.finish(milliseconds))),
};
export type NotifyCalls = typeof calls;

const { caller } = serveThread<NotifyCalls, { log(line: string): void }>(calls);
const outboxes: Outbox[] = addresses.map((address) => new Outbox(receiverAt(address), (line) => void caller.log(line)));
