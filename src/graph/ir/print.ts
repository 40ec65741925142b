/** A program as text, one node a line. Equal programs print alike. */
import { createHash } from "node:crypto";
import type { HostTensor } from "../../base/host-tensor.js";
import { foldGraph, rootsOf, type Program } from "./program.js";
import { formatType, type Tensor } from "./tensor.js";

const MOST_VALUES_SHOWN = 8;

function formatConstant({ data }: HostTensor): string {
  if (data.length <= MOST_VALUES_SHOWN) return Array.from(data, (value) => Number(value.toPrecision(8))).join(", ");
  return `sha256:${createHash("sha256").update(data).digest("hex").slice(0, 12)}`;
}

function formatAttrs(node: Tensor): string[] {
  if (node.op === "constant") return [formatConstant(node.attrs)];
  return Object.entries(node.attrs)
    .filter(([key, value]) => value !== undefined && key !== "shape" && key !== "dtype")
    .map(([key, value]) => `${key}=${JSON.stringify(value)}`);
}

export function printProgram(program: Program): string {
  const lines: string[] = [];
  const nameOf = foldGraph<string>(rootsOf(program), (node, operands) => {
    const name = `%${lines.length}`;
    lines.push(
      `${name} = ${node.op}(${[...operands, ...formatAttrs(node as Tensor)].join(", ")}): ${formatType(node)}`,
    );
    return name;
  });
  for (const [name, node] of Object.entries(program.outputs)) lines.push(`output ${name} = ${nameOf(node)}`);
  for (const [name, node] of Object.entries(program.updates ?? {})) lines.push(`update ${name} = ${nameOf(node)}`);
  return `${lines.join("\n")}\n`;
}
