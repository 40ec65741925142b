/** Parses a spec and what it imports, and says what each file's global names mean. */
import type { Report } from "../syntax/diagnostics.js";
import { LIMITS } from "../syntax/limits.js";
import { parseFile } from "../syntax/parse.js";
import type { Declaration, Source, Span, SpecFile, Word } from "../syntax/tree.js";
import { slotsOf, type Slot } from "./arguments.js";
import type { Builtin } from "./builtins/define.js";
import { BUILTINS } from "./builtins/index.js";

/** Finds an import's text. When it cannot, it reports why and gives nothing. */
export type ReadImport = (specifier: Word, report: Report) => Source | undefined;

export interface Module {
  readonly source: Source;
  readonly file: SpecFile;
  /** Its own declarations and those it imports. */
  readonly globals: ReadonlyMap<string, Declaration>;
}

export type Global = Declaration | Builtin;

export function isDeclaration(global: Global): global is Declaration {
  return "kind" in global;
}

export function slotsOfGlobal(global: Global | undefined): readonly Slot[] | undefined {
  if (!global || !isDeclaration(global)) return global?.slots;
  return global.kind === "detector" ? undefined : slotsOf(global.parameters);
}

export class Modules {
  /** By path. A file with errors in its syntax has no module. */
  private readonly loaded = new Map<string, Module | undefined>();
  private readonly loading = new Set<string>();

  constructor(
    private readonly readImport: ReadImport,
    private readonly report: Report,
    private readonly parse = parseFile,
  ) {}

  get all(): Module[] {
    return [...this.loaded.values()].filter((module) => module !== undefined);
  }

  /** What `name` means in the file that holds `span`. A file's own names hide built-ins. */
  lookUp(name: string, { source }: Span): Global | undefined {
    return this.loaded.get(source.path)?.globals.get(name) ?? BUILTINS.get(name);
  }

  namesAt({ source }: Span): string[] {
    return [...(this.loaded.get(source.path)?.globals.keys() ?? []), ...BUILTINS.keys()];
  }

  load(source: Source): Module | undefined {
    if (this.loaded.has(source.path)) return this.loaded.get(source.path);
    this.loading.add(source.path);
    const file = this.parse(source, this.report);
    const module = file && { source, file, globals: this.globalsOf(file) };
    this.loading.delete(source.path);
    this.loaded.set(source.path, module);
    return module;
  }

  private globalsOf({ imports, declarations }: SpecFile): Map<string, Declaration> {
    const globals = new Map<string, Declaration>();
    const declare = ({ text, span }: Word, declaration: Declaration) => {
      if (globals.has(text)) this.report.add(span, "duplicate-name", text);
      globals.set(text, declaration);
    };
    for (const { from, names } of imports) {
      const offered = this.import(from)?.file.declarations;
      if (!offered) continue;
      const byName = new Map(offered.map((declaration) => [declaration.name.text, declaration]));
      for (const name of names) {
        const declaration = byName.get(name.text);
        if (declaration) declare(name, declaration);
        else this.report.add(name.span, "unknown-import", from.text, name.text, [...byName.keys()]);
      }
    }
    for (const declaration of declarations) declare(declaration.name, declaration);
    return globals;
  }

  private import(from: Word): Module | undefined {
    const source = this.readImport(from, this.report);
    if (!source) return undefined;
    if (this.loading.has(source.path)) {
      this.report.add(from.span, "import-cycle", source.name);
      return undefined;
    }
    if (!this.loaded.has(source.path) && this.loaded.size + this.loading.size >= LIMITS.files) {
      throw this.report.fatal(from.span, "too-large", "the spec has too many files", LIMITS.files);
    }
    return this.load(source);
  }
}
