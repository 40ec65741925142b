/** One version of a file in the editor. Everything about it is worked out when first asked for, and once. */
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { TextDocument } from "vscode-languageserver-textdocument";
import type { Position, Range } from "vscode-languageserver";
import { flatten, type FlatDetector } from "../language/elaborate/flatten.js";
import { Inspection } from "../language/elaborate/inspect.js";
import { Modules } from "../language/elaborate/modules.js";
import { Names } from "../language/elaborate/names.js";
import { compileText, readImport, sourceOf, SpecError, type Diagnostic } from "../language/files.js";
import { Report } from "../language/syntax/diagnostics.js";
import { parseLeniently } from "../language/syntax/repair.js";
import type { Declaration, Detector, Source, Span, SpecFile } from "../language/syntax/tree.js";

/** The file as one of its detectors sees it. A file with none has only names. */
export interface View {
  readonly names: Names;
  readonly detector?: FlatDetector;
  readonly inspection?: Inspection;
}

/** A buffer with no file stands in the working directory. */
export function pathOf(uri: string): string {
  return uri.startsWith("file:") ? fileURLToPath(uri) : resolve(encodeURIComponent(uri));
}

const documents = new WeakMap<Source, TextDocument>();

function documentOf(source: Source): TextDocument {
  const document = documents.get(source) ?? TextDocument.create(source.path, "suav", 0, source.text);
  documents.set(source, document);
  return document;
}

export function rangeOf({ source, start, end }: Span): Range {
  return { start: documentOf(source).positionAt(start), end: documentOf(source).positionAt(end) };
}

export function unlessRefused<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof SpecError) return undefined;
    throw error;
  }
}

export class OpenSpec {
  readonly source: Source;
  /** The paths of all that it has tried to import, directly or not. */
  readonly imported = new Set<string>();
  private readonly views = new Map<Detector | undefined, View>();
  private checked?: readonly Diagnostic[];
  private parsed?: { readonly modules: Modules; readonly file: SpecFile };

  constructor(
    readonly uri: string,
    text: string,
    private readonly unsavedText: (path: string) => string | undefined,
  ) {
    this.source = sourceOf(text, pathOf(uri));
  }

  private readonly textOf = (path: string): string | undefined => {
    this.imported.add(path);
    return this.unsavedText(path);
  };

  /** What `check` says, except that a library needs no detector. */
  get diagnostics(): readonly Diagnostic[] {
    try {
      this.checked ??= compileText(this.source.text, this.source.path, { textOf: this.textOf }).warnings;
    } catch (error) {
      if (!(error instanceof SpecError)) throw error;
      this.checked = error.diagnostics.filter(({ code }) => code !== "no-detector");
    }
    return this.checked;
  }

  /** The syntax trees, repaired where they are half written. */
  get syntax(): { readonly modules: Modules; readonly file: SpecFile } {
    if (!this.parsed) {
      const modules = new Modules(
        (from, report) => readImport(from, report, this.textOf),
        new Report(),
        parseLeniently,
      );
      const file = unlessRefused(() => modules.load(this.source))?.file;
      this.parsed = { modules, file: file ?? { imports: [], declarations: [] } };
    }
    return this.parsed;
  }

  offsetAt(position: Position): number {
    return documentOf(this.source).offsetAt(position);
  }

  span(start: number, end = start): Span {
    return { source: this.source, start, end };
  }

  /** The file that an import here would read. */
  importOf(specifier: string): Source | undefined {
    return readImport({ text: specifier, span: this.span(0) }, new Report(), this.unsavedText);
  }

  declarationAt(offset: number): Declaration | undefined {
    return this.syntax.file.declarations.findLast(({ name }) => name.span.start <= offset);
  }

  /** A def or block is seen as the file's last detector uses it. */
  viewOf(declaration: Declaration | undefined): View {
    const { declarations } = this.syntax.file;
    const detector = [...declarations, declaration].findLast((each) => each?.kind === "detector");
    const view = this.views.get(detector) ?? this.look(detector);
    this.views.set(detector, view);
    return view;
  }

  private look(declared: Detector | undefined): View {
    const { modules, file } = this.syntax;
    const names = new Names(modules, new Report());
    for (const declaration of file.declarations)
      if (declaration.kind !== "detector") names.checkDeclaration(declaration);
    const flattened = (each: Detector) => unlessRefused(() => flatten(each, modules, new Report()));
    const detector = declared && (flattened(declared) ?? flattened({ ...declared, parent: undefined }));
    if (!detector) return { names };
    names.checkDetector(detector);
    return { names, detector, inspection: new Inspection(detector, modules, this.source) };
  }
}
