/** One receiver's messages, sent in order, and tried again until they are delivered or pushed out. */
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.js";
import { counted } from "../../base/lists.js";
import { Refusal, type Receiver } from "./receivers.js";

/** Times are in milliseconds. With their crops, so many messages take some 10 MB. */
export const LIMITS = { waiting: 1000, answer: 10_000, firstPause: 250, longestPause: 10_000 };

export class Outbox {
  private readonly waiting: string[] = [];
  private delivered = 0;
  private undelivered = 0;
  /** Why the last try failed, if it did; and why any message was last given up. */
  private trouble?: string;
  private cause?: string;
  private sending?: Promise<void>;
  private readonly finishing = new AbortController();
  private readonly timeUp = new AbortController();

  constructor(
    private readonly receiver: Receiver,
    private readonly log: (line: string) => void,
    private readonly limits = LIMITS,
  ) {
    // A wrong password is better found now than at the first alarm.
    if (receiver.open) this.sending = this.attempt(receiver.open).then(() => this.sendAll());
  }

  add(message: string): void {
    this.waiting.push(message);
    if (this.waiting.length > this.limits.waiting) {
      // The first may be on its way. After it, old news matters least.
      this.waiting.splice(1, 1);
      this.giveUp(1, this.trouble ?? "it takes them more slowly than they come");
    }
    this.sending ??= this.sendAll();
  }

  /** Sends on until a try fails, or for at most `milliseconds`. */
  async finish(milliseconds?: number) {
    const timer = milliseconds === undefined ? undefined : setTimeout(() => this.timeUp.abort(), milliseconds);
    this.finishing.abort();
    await this.sending;
    clearTimeout(timer);
    await this.receiver.close?.();
    if (this.waiting.length > 0) this.giveUp(this.waiting.length, this.trouble);
    return { name: this.receiver.name, delivered: this.delivered, undelivered: this.undelivered, cause: this.cause };
  }

  private giveUp(count: number, cause?: string): void {
    [this.undelivered, this.cause] = [this.undelivered + count, cause];
  }

  /** Gives the failure, if any. Each new one is logged, and so is its end. */
  private async attempt(work: (signal: AbortSignal) => Promise<void>): Promise<unknown> {
    const [{ name }, limit] = [this.receiver, new AbortController()];
    const stop = () => limit.abort();
    const timer = setTimeout(stop, this.limits.answer);
    this.timeUp.signal.addEventListener("abort", stop);
    try {
      this.timeUp.signal.throwIfAborted();
      await work(limit.signal);
      if (this.trouble) this.log(`${name} takes events again, and has missed ${counted(this.undelivered, "event")}`);
      this.trouble = undefined;
    } catch (error) {
      const trouble =
        limit.signal.aborted || this.timeUp.signal.aborted ? "it did not answer in time" : messageOf(error);
      if (trouble !== this.trouble) this.log(`warning: cannot notify ${name}: ${trouble}`);
      this.trouble = trouble;
      return error;
    } finally {
      clearTimeout(timer);
      this.timeUp.signal.removeEventListener("abort", stop);
    }
  }

  private async sendAll(): Promise<void> {
    const { signal } = this.finishing;
    for (let pause = this.limits.firstPause; this.waiting.length > 0;) {
      const failure = await this.attempt((limit) => this.receiver.send(this.waiting[0]!, limit));
      if (failure && !(failure instanceof Refusal)) {
        if (signal.aborted) break;
        await sleep(pause, undefined, { signal }).catch(() => {});
        pause = Math.min(2 * pause, this.limits.longestPause);
        continue;
      }
      if (failure) this.giveUp(1, this.trouble);
      else this.delivered++;
      this.waiting.shift();
      pause = this.limits.firstPause;
    }
    this.sending = undefined;
  }
}
