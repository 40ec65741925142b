/** Moves the state in and out in pieces. Whole, its copies would take more memory than a training step. */
import type { HostTensors } from "../../base/host-tensor.js";
import { mapValues, named } from "../../graph/ir/index.js";
import { piecesOf, type Runner } from "../protocol.js";

const MOST_GARBAGE_BYTES = 128 << 20;

/** V8 would keep a large state's old copies, from a transfer or from a step of the onnx engine, until the next step had added its own memory. */
export function collectGarbage(): void {
  if (process.memoryUsage().arrayBuffers > MOST_GARBAGE_BYTES) gc?.();
}

/**
 * One block, which goes back to the system as a whole. Each array starts at an odd place, so that the tfjs
 * engine need not copy it to misalign it.
 */
function roomFor(lengths: Record<string, number>): Record<string, Float32Array> {
  let end = 1;
  const starts = mapValues(lengths, (length) => {
    const start = end;
    end += length + (length % 2);
    return start;
  });
  const block = new Float32Array(end);
  return mapValues(starts, (start, name) => block.subarray(start, start + named(lengths, name)));
}

export class StateTransfer {
  private unsent: HostTensors[] = [];
  private incoming?: { room: Record<string, Float32Array>; state: HostTensors };

  get isIdle(): boolean {
    return this.unsent.length === 0 && !this.incoming;
  }

  async give(runner: Runner, first: boolean) {
    if (first) this.unsent = piecesOf(await runner.read());
    return { piece: this.unsent.shift() ?? {}, last: this.unsent.length === 0 };
  }

  async take(runner: Runner, piece: HostTensors, last: boolean, lengths?: Record<string, number>): Promise<void> {
    if (lengths) this.incoming = { room: roomFor(lengths), state: {} };
    if (!this.incoming) throw new Error("a piece of state came before the first");
    const { room, state } = this.incoming;
    for (const [name, { shape, data }] of Object.entries(piece)) {
      state[name] = { shape, data: named(room, name) };
      state[name].data.set(data);
    }
    if (!last) return;
    this.incoming = undefined;
    await runner.write(state);
  }
}
