/** Joins TypeScript files into one with no imports, keeping types and comments, and only the declarations in use. */
import { posix } from "node:path";
import { ts } from "ts-morph";

interface Source {
  readonly file: ts.SourceFile;
  /** The file that each imported name comes from, or else its package. */
  readonly imports: Map<string, string>;
  readonly declarations: Map<string, ts.Statement>;
  readonly used: Set<ts.Statement>;
}

function namesDeclaredBy(statement: ts.Statement): string[] {
  const parts = ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement];
  return parts.flatMap((part) => ts.getNameOfDeclaration(part as ts.DeclarationStatement)?.getText() ?? []);
}

function parse(path: string, text: string): Source {
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true);
  const source: Source = { file, imports: new Map(), declarations: new Map(), used: new Set() };
  for (const statement of file.statements) {
    if (!ts.isImportDeclaration(statement)) {
      for (const name of namesDeclaredBy(statement)) source.declarations.set(name, statement);
      continue;
    }
    const from = (statement.moduleSpecifier as ts.StringLiteral).text;
    const origin = from.startsWith(".") ? posix.join(path, "..", from).replace(/\.js$/, ".ts") : from;
    const { name, namedBindings: named } = statement.importClause ?? {};
    const bindings = named && ts.isNamedImports(named) ? named.elements : [named];
    for (const local of [name, ...bindings.map((binding) => binding?.name)]) {
      if (local) source.imports.set(local.text, origin);
    }
  }
  return source;
}

/** Every name that `node` reads. A local one is among them, and at worst brings in its namesake for nothing. */
function namesReadBy(node: ts.Node, names = new Set<string>()): Set<string> {
  if (ts.isIdentifier(node)) {
    const parent = node.parent as ts.NamedDeclaration;
    const isShorthand = ts.isShorthandPropertyAssignment(parent) || ts.isExportSpecifier(parent);
    if (parent.name !== node || isShorthand) names.add(node.text);
  }
  ts.forEachChild(node, (child) => void namesReadBy(child, names));
  return names;
}

/** With the comment that touches it, and so without its file's heading. */
function textOf(statement: ts.Statement, isPublic: boolean): string {
  const comment = statement.getFullText().slice(0, statement.getLeadingTriviaWidth()).split("\n\n").at(-1)!;
  return comment.trimStart() + (isPublic ? statement.getText() : statement.getText().replace(/^export /, ""));
}

/**
 * All of the `entries`, with their exports, and what they use of other files. A file comes after those that it uses.
 * Paths end in `.ts`. Names must be unique among these declarations, and imported under their own name.
 */
export function bundle(entries: readonly string[], read: (path: string) => string): string {
  const sources = new Map<string, Source>();
  const homes = new Map<string, string>();
  const sourceAt = (path: string) => sources.get(path) ?? sources.set(path, parse(path, read(path))).get(path)!;

  function include(path: string, statement: ts.Statement): void {
    const { imports, declarations, used } = sourceAt(path);
    if (used.has(statement)) return;
    used.add(statement);
    for (const name of namesDeclaredBy(statement)) {
      if (homes.has(name)) throw new Error(`${homes.get(name)} and ${path} both declare ${name}`);
      homes.set(name, path);
    }
    for (const name of namesReadBy(statement)) {
      const home = declarations.has(name) ? path : imports.get(name);
      if (home === undefined) continue;
      const declaration = home.endsWith(".ts") && sourceAt(home).declarations.get(name);
      if (!declaration) throw new Error(`${path} uses ${name} of ${home}, which cannot be copied`);
      include(home, declaration);
    }
  }
  for (const path of entries) {
    for (const statement of sourceAt(path).file.statements) {
      if (!ts.isImportDeclaration(statement)) include(path, statement);
    }
  }

  function textsOf(path: string): string[] {
    const source = sources.get(path);
    if (!source) return [];
    sources.delete(path);
    const own = source.file.statements.filter((statement) => source.used.has(statement));
    return [
      ...[...source.imports.values()].flatMap(textsOf),
      ...own.map((statement) => textOf(statement, entries.includes(path))),
    ];
  }
  return `${entries.flatMap(textsOf).join("\n\n")}\n`;
}
