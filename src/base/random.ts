/**
 * Every random draw is made on the host, from a stream named by seed, purpose, step and sample.
 * So results do not depend on the engine, on the number of workers, or on where a run resumed.
 */
import { createHash } from "node:crypto";

/** A small fast counting generator (sfc32), started from a hash of the stream's name. */
export class Random {
  private a: number;
  private b: number;
  private c: number;
  private counter: number;

  constructor(seed: number, ...stream: (string | number)[]) {
    const digest = createHash("sha256")
      .update(JSON.stringify([seed, ...stream]))
      .digest();
    this.a = digest.readInt32LE(0);
    this.b = digest.readInt32LE(4);
    this.c = digest.readInt32LE(8);
    this.counter = digest.readInt32LE(12);
  }

  /** In [0, 1), with 24 bits, so that float32 holds it exactly. */
  next(): number {
    const result = (this.a + this.b + this.counter) | 0;
    this.counter = (this.counter + 1) | 0;
    this.a = this.b ^ (this.b >>> 9);
    this.b = (this.c + (this.c << 3)) | 0;
    this.c = (((this.c << 21) | (this.c >>> 11)) + result) | 0;
    return (result >>> 8) / 2 ** 24;
  }

  between(low: number, high: number): number {
    return low + (high - low) * this.next();
  }

  /** A whole number from 0 to `count` - 1. */
  below(count: number): number {
    return Math.floor(this.next() * count);
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Mean 0, deviation 1. */
  normal(): number {
    return Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
  }
}

export function logUniform({ low, high }: { low: number; high: number }, random: Random): number {
  return low * (high / low) ** random.next();
}
