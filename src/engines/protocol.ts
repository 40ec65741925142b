/** What passes between a session and its engine's process. Replies come in the order of requests. */
import type { HostTensors } from "../ir/index.js";

export type Device = "cpu" | "gpu";

export type Lowered =
  | { engine: "tfjs"; packageDir: string; savedModel: Uint8Array; programs: string[] }
  | { engine: "onnx"; models: Record<string, Uint8Array> };

export type Request =
  | { kind: "open"; lowered: Lowered; device: Device }
  | { kind: "run"; program: string; feeds: HostTensors }
  | { kind: "read" }
  | { kind: "write"; state: HostTensors };

export interface Results {
  /** Such as "TensorFlow 2.19.1 on the CPU". */
  open: string;
  run: HostTensors;
  read: HostTensors;
  write: undefined;
}

export type Reply = { result: Results[keyof Results] } | { failure: string };

/** An engine, inside its process. */
export interface Runner {
  readonly description: string;
  /** Feeds that the program does not take are ignored. */
  run(program: string, feeds: HostTensors): HostTensors | Promise<HostTensors>;
  read(): HostTensors;
  write(state: HostTensors): void;
}
