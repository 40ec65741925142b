/** Declarations and values in words, for hovers, hints and completions. */
import type { Builtin } from "../language/elaborate/builtins/define.js";
import type { Inspection } from "../language/elaborate/inspect.js";
import { isDeclaration, type Global } from "../language/elaborate/modules.js";
import { partsOf, valuesWithin } from "../language/elaborate/run.js";
import { describe, gridOf, widthOf, type Value, type ValueOf } from "../language/elaborate/values.js";
import { Printer } from "../language/syntax/print.js";
import type { Word } from "../language/syntax/tree.js";
import { formatRoundedSize, formatSize } from "../vision/size.js";

const MOST_PARTS_SHOWN = 6;
const DEEPEST_PART_SHOWN = 2;

export function signatureOf(name: string, global: Global): string {
  if (!isDeclaration(global)) return global.parameters ? `${name}(${global.parameters.join(", ")})` : name;
  if (global.kind === "detector") return `detector ${name}${global.parent ? ` extends ${global.parent.text}` : ""}`;
  const printer = new Printer();
  const inputs = global.kind === "block" ? ` on ${printer.parameters(global.inputs)}` : "";
  return `${global.kind} ${name}${printer.parameters(global.parameters)}${inputs}`;
}

/** A built-in's documentation, or the `##` lines right above a name. */
export function documentationOf(subject: Builtin | { readonly name: Word }): string {
  if ("doc" in subject) return subject.doc;
  const { source, start } = subject.name.span;
  const lines = source.text
    .slice(0, start)
    .split("\n")
    .map((line) => line.trim());
  if (!/^(def|block|detector|)$/.test(lines.pop() ?? "")) return "";
  const comment = lines.slice(lines.findLastIndex((line) => !line.startsWith("##")) + 1);
  return comment.map((line) => line.slice(2).trim()).join("\n");
}

/** Where the weights of a layer, or of a list that holds layers, are named. */
export function layerPathOf(value: Value): string | undefined {
  if (value.kind !== "layer" && value.kind !== "list") return undefined;
  return valuesWithin([value], (part) => part.known).some(({ kind }) => kind === "layer")
    ? value.place?.path
    : undefined;
}

/** A brief description fits at the end of a line; a full one gives each part of a list or record its own. */
export class Describer {
  constructor(
    private readonly inspection: Inspection,
    private readonly style: "brief" | "full",
  ) {}

  /** The different things that the values come to. */
  all(values: readonly Value[]): string[] {
    return [...new Set([...new Set(values)].map((value) => this.one(value, 0)))];
  }

  private one(value: Value, depth: number): string {
    const path = layerPathOf(value);
    if (path !== undefined) return `${this.inspection.parametersIn(path).toLocaleString("en-US")} parameters`;
    switch (value.kind) {
      case "map":
        return this.map(value);
      case "vector":
        return `vector of ${widthOf(value)}`;
      case "rows":
        return `${describe(value)} for ${value.set.description}`;
      case "boxes":
      case "samples":
        return `${value.kind}: ${value.set.description}`;
      case "number":
        return String(Number.isInteger(value.value) ? value.value : Number(value.value.toPrecision(6)));
      case "size":
        return formatRoundedSize(value.value);
      case "list":
      case "record":
        return depth < DEEPEST_PART_SHOWN ? this.parts(value, depth) : describe(value);
      default:
        return describe(value);
    }
  }

  private map(value: ValueOf<"map">): string {
    const [stride, field] = this.style === "brief" ? [" /", ", field "] : [", stride ", ", receptive field "];
    const side = this.inspection.receptiveFieldOf(value.tensor);
    const shape = `${formatSize(gridOf(value))}x${widthOf(value)}`;
    return shape + (value.stride ? stride + value.stride : "") + (side ? field + side : "");
  }

  private parts(value: ValueOf<"list" | "record">, depth: number): string {
    const names = value.kind === "record" ? [...value.fields.keys()] : undefined;
    if (names && this.style === "brief") return `{ ${names.join(", ")} }`;
    const parts = [...partsOf(value)];
    const shown = parts.slice(0, MOST_PARTS_SHOWN).map(({ known }, index) => {
      return (names ? `${names[index]}: ` : "") + (known ? this.one(known, depth + 1) : "?");
    });
    if (parts.length > shown.length) shown.push(`${parts.length - shown.length} more`);
    const hasCommas = shown.some((part) => part.includes(","));
    if (this.style === "full" && depth === 0 && (names || hasCommas)) return shown.join("\n");
    return (names ? "{ " : "[") + shown.join(hasCommas ? "; " : ", ") + (names ? " }" : "]");
  }
}
