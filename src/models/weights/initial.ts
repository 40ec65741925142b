import type { HostTensors } from "../../base/host-tensor.js";
import { Random } from "../../base/random.js";
import { elementCount, type Initializer, type Variable } from "../../graph/ir/index.js";

/** Each variable draws from a stream of its own name, so adding a layer changes no other layer's start. */
export function initialValues(variables: readonly Variable[], seed: number): HostTensors {
  return Object.fromEntries(
    variables.map(({ name, shape, initial }) => {
      const data = new Float32Array(elementCount(shape));
      fill(data, initial, new Random(seed, "initial", name));
      return [name, { shape, data }];
    }),
  );
}

function fill(data: Float32Array, initial: Initializer, random: Random): void {
  if (initial.kind === "constant") data.fill(initial.value);
  else if (initial.kind === "normal") fillNormal(data, initial.std, random);
  else for (let i = 0; i < data.length; i++) data[i] = random.between(-initial.bound, initial.bound);
}

/** Marsaglia's polar method: two values for one logarithm and no cosine, which `Random.normal` takes for each. */
function fillNormal(data: Float32Array, std: number, random: Random): void {
  for (let i = 0; i < data.length;) {
    const x = 2 * random.next() - 1;
    const y = 2 * random.next() - 1;
    const square = x * x + y * y;
    if (square >= 1 || square === 0) continue;
    const scale = std * Math.sqrt((-2 * Math.log(square)) / square);
    data[i++] = x * scale;
    if (i < data.length) data[i++] = y * scale;
  }
}
