/** What passes between a session and its engine's process. */
import type { HostTensors } from "../base/host-tensor.js";

export type Device = "cpu" | "gpu";

export interface OnnxProgram {
  readonly model: Uint8Array;
  /** The names of the variables that it changes. */
  readonly updates: readonly string[];
}

export type Lowered =
  | { engine: "tfjs"; packageDir: string; savedModel: Uint8Array; programs: string[] }
  /** On a GPU, `copying` updates every variable to its own value. */
  | { engine: "onnx"; programs: Record<string, OnnxProgram>; copying?: OnnxProgram };

export interface EngineCalls {
  /** Gives a description, such as "TensorFlow 2.19.1 on the CPU". */
  open(lowered: Lowered, device: Device): Promise<string>;
  run: Runner["run"];
  /** The first takes the state as it is then; each gives one piece of that. */
  read(first: boolean): Promise<{ piece: HostTensors; last: boolean }>;
  /** The state changes when its last piece has come. `lengths` are those of all its tensors, and come with the first. */
  write(piece: HostTensors, last: boolean, lengths?: Record<string, number>): Promise<void>;
}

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
  read(): HostTensors | Promise<HostTensors>;
  write(state: HostTensors): void | Promise<void>;
}
