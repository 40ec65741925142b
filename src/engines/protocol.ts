/** What passes between a session and its engine's process. Replies come in the order of requests. */
import type { HostTensors } from "../base/host-tensor.js";

export type Device = "cpu" | "gpu";

export type Lowered =
  | { engine: "tfjs"; packageDir: string; savedModel: Uint8Array; programs: string[] }
  | { engine: "onnx"; models: Record<string, Uint8Array> };

export type Request =
  | { kind: "open"; lowered: Lowered; device: Device }
  | { kind: "run"; program: string; feeds: HostTensors }
  /** The first takes the state as it is then; each gives one piece of that. */
  | { kind: "read"; first: boolean }
  /** The state changes when its last piece has come. `lengths` are those of all its tensors, and come with the first. */
  | { kind: "write"; piece: HostTensors; lengths?: Record<string, number>; last: boolean };

export interface Results {
  /** Such as "TensorFlow 2.19.1 on the CPU". */
  open: string;
  run: HostTensors;
  read: { piece: HostTensors; last: boolean };
  write: undefined;
}

export type Reply = { result: Results[keyof Results] } | { failure: string };

/** Each end copies a message several times, so state travels in pieces of about this size. */
const PIECE_BYTES = 4 << 20;

/** At least one piece, and no tensor is cut. */
export function piecesOf(state: HostTensors): HostTensors[] {
  let [piece, bytes]: [HostTensors, number] = [{}, 0];
  const pieces = [piece];
  for (const [name, tensor] of Object.entries(state)) {
    if (bytes >= PIECE_BYTES) {
      [piece, bytes] = [{}, 0];
      pieces.push(piece);
    }
    piece[name] = tensor;
    bytes += tensor.data.byteLength;
  }
  return pieces;
}

/** An engine, inside its process. */
export interface Runner {
  readonly description: string;
  /** Feeds that the program does not take are ignored. */
  run(program: string, feeds: HostTensors): HostTensors | Promise<HostTensors>;
  read(): HostTensors;
  write(state: HostTensors): void;
}
