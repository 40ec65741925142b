/**
 * Runs thin convolutions of one map as one, and cuts its result apart. A kernel computes a whole
 * vector of output channels however few are wanted, so a head's scores and deltas cost what either did.
 * Wide ones stay apart: cutting them would only take the map out of a runtime's blocked layout.
 */
import * as ir from "../ir/index.js";
import type { Program, Tensor } from "../ir/index.js";

/** The float32 values in a 512-bit vector. */
const VECTOR_CHANNELS = 16;

export function mergeConvolutions(program: Program): Program {
  const readersOf = ir.readersIn(program);
  const layerOf = (conv: Tensor) => {
    const [only, ...others] = readersOf(conv);
    const result = only?.op === "bias_add" && others.length === 0 ? only : conv;
    const layer = ir.biasedConv(result);
    // Stored weights are leaves, so no sibling's can depend on another's result.
    const weights = layer && [layer.conv.inputs[1], ...(layer.bias ? [layer.bias] : [])];
    const fits = layer?.conv.attrs.groups === 1 && weights?.every(({ op }) => op === "variable");
    return fits ? [{ ...layer, result }] : [];
  };

  const merged = new Map<Tensor, Tensor>();
  return ir.rewrite(program, (node, original) => {
    const [own, rebuilt] = [ir.biasedConv(original)?.conv, ir.biasedConv(node)?.conv];
    if (!own || !rebuilt) return merged.get(original) ?? node;
    const siblings = readersOf(own.inputs[0])
      .filter(({ op }) => op === "conv")
      .flatMap(layerOf)
      .filter(({ conv }) => ir.dim(conv, 1) < VECTOR_CHANNELS && conv.attrs.stride === own.attrs.stride)
      .filter(({ conv }) => conv.attrs.dilation === own.attrs.dilation)
      .filter(({ conv }) => ir.dim(conv.inputs[1], 2) === ir.dim(own.inputs[1], 2));
    if (siblings.length < 2 || !siblings.some(({ result }) => result === original)) return node;

    if (!merged.has(original)) {
      const filters = siblings.map(({ conv }) => conv.inputs[1]);
      const biases = siblings.map(({ conv, bias }) => bias ?? ir.constant(new Float32Array(ir.dim(conv, 1))));
      const whole = ir.biasAdd(ir.conv(rebuilt.inputs[0], ir.concat(filters, 0), own.attrs), ir.concat(biases, 0));
      let start = 0;
      for (const { result } of siblings) {
        merged.set(result, ir.slice(whole, 1, start, ir.dim(result, 1)));
        start += ir.dim(result, 1);
      }
    }
    return merged.get(original) ?? node;
  });
}
