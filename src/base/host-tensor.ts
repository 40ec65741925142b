/** Values on the host, in row-major order. */
export interface HostTensor {
  readonly shape: readonly number[];
  readonly data: Float32Array | Int32Array;
}

export type HostTensors = Record<string, HostTensor>;
