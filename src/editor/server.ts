/** The language server: which files are open, when to check them again, and which request goes where. */
import { TextDocument } from "vscode-languageserver-textdocument";
import * as lsp from "vscode-languageserver/node.js";
import { messageOf } from "../base/errors.js";
import { completionsAt } from "./completion.js";
import { isOwn, placeOf, published } from "./diagnostics.js";
import { fixesFor } from "./fixes.js";
import { formatText } from "./format-files.js";
import { hoverAt, inlayHints } from "./hover.js";
import { mentionAt } from "./mentions.js";
import { OpenSpec, pathOf, unlessRefused } from "./open-spec.js";

/** Keys pressed closer together than this share one check. */
const TYPING_MS = 50;

const capabilities: lsp.ServerCapabilities = {
  textDocumentSync: { openClose: true, change: lsp.TextDocumentSyncKind.Incremental },
  hoverProvider: true,
  inlayHintProvider: true,
  completionProvider: { triggerCharacters: [".", "(", '"', "/"] },
  definitionProvider: true,
  codeActionProvider: { codeActionKinds: [lsp.CodeActionKind.QuickFix] },
  documentFormattingProvider: true,
};

const sharesLines = (a: lsp.Range, b: lsp.Range) => a.start.line <= b.end.line && b.start.line <= a.end.line;

class Workspace {
  readonly documents = new lsp.TextDocuments(TextDocument);
  client: lsp.ClientCapabilities["workspace"];
  private readonly specs = new Map<string, OpenSpec>();
  private readonly unchecked = new Set<string>();
  private timer?: NodeJS.Timeout;

  constructor(private readonly connection: lsp.Connection) {}

  specOf(uri: string): OpenSpec {
    const unsavedText = (path: string) =>
      this.documents
        .all()
        .find((open) => pathOf(open.uri) === path)
        ?.getText();
    const spec = this.specs.get(uri) ?? new OpenSpec(uri, this.documents.get(uri)?.getText() ?? "", unsavedText);
    this.specs.set(uri, spec);
    return spec;
  }

  /** Forgets what was known of the file and of those that import it, and checks them again soon. */
  changed(uri: string): void {
    const path = pathOf(uri);
    const importers = [...this.specs].filter(([, { imported }]) => imported.has(path)).map(([importer]) => importer);
    for (const stale of [uri, ...importers]) {
      this.specs.delete(stale);
      this.unchecked.add(stale);
    }
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.check(), TYPING_MS);
  }

  private check(): void {
    const { connection, unchecked } = this;
    for (const uri of unchecked) {
      const document = this.documents.get(uri);
      const spec = document && this.specOf(uri);
      try {
        const diagnostics = spec?.diagnostics.map((diagnostic) => published(diagnostic, spec)) ?? [];
        void connection.sendDiagnostics({ uri, version: document?.version, diagnostics });
      } catch (error) {
        connection.console.error(`internal error while checking ${uri}: ${messageOf(error)}`);
      }
    }
    // An editor asks again for the hints of the file being typed in, but not for those of its importers.
    if (unchecked.size > 1 && this.client?.inlayHint?.refreshSupport) {
      connection.languages.inlayHint.refresh().catch(() => {});
    }
    unchecked.clear();
  }
}

function quickFixes(spec: OpenSpec, { textDocument: { uri }, range }: lsp.CodeActionParams): lsp.CodeAction[] {
  return spec.diagnostics
    .filter((diagnostic) => isOwn(diagnostic, spec))
    .flatMap((diagnostic) => {
      const shown = published(diagnostic, spec);
      return (sharesLines(shown.range, range) ? fixesFor(diagnostic, spec) : []).map(({ title, edit }) => ({
        title,
        kind: lsp.CodeActionKind.QuickFix,
        diagnostics: [shown],
        edit: { changes: { [uri]: [edit] } },
      }));
    });
}

/** A file that does not parse gets no edit; its diagnostics say why. */
function formattingEdits(document: TextDocument): lsp.TextEdit[] {
  const text = document.getText();
  const newText = unlessRefused(() => formatText(text, pathOf(document.uri))) ?? text;
  const range = { start: document.positionAt(0), end: document.positionAt(text.length) };
  return newText === text ? [] : [{ range, newText }];
}

export function serve(input: NodeJS.ReadableStream, output: NodeJS.WritableStream): void {
  const connection = lsp.createConnection(input, output);
  const workspace = new Workspace(connection);
  const { documents } = workspace;
  const atCursor =
    <Answer>(answer: (spec: OpenSpec, offset: number) => Answer) =>
    ({ textDocument, position }: lsp.TextDocumentPositionParams) => {
      const spec = workspace.specOf(textDocument.uri);
      return answer(spec, spec.offsetAt(position));
    };

  connection.onInitialize(({ capabilities: client }) => {
    workspace.client = client.workspace;
    return { capabilities, serverInfo: { name: "suavc" } };
  });
  connection.onInitialized(() => {
    if (!workspace.client?.didChangeWatchedFiles?.dynamicRegistration) return;
    connection.client
      .register(lsp.DidChangeWatchedFilesNotification.type, { watchers: [{ globPattern: "**/*.suav" }] })
      .catch((error) => connection.console.warn(`files on disk are not watched: ${messageOf(error)}`));
  });
  documents.onDidChangeContent(({ document }) => workspace.changed(document.uri));
  documents.onDidClose(({ document }) => workspace.changed(document.uri));
  connection.onDidChangeWatchedFiles(({ changes }) => changes.forEach(({ uri }) => workspace.changed(uri)));

  connection.onHover(atCursor(hoverAt));
  connection.onCompletion(atCursor(completionsAt));
  connection.onDefinition(
    atCursor((spec, offset) => {
      const definition = mentionAt(spec, offset)?.definition;
      return definition && placeOf(definition, spec);
    }),
  );
  connection.languages.inlayHint.on(({ textDocument, range }) =>
    inlayHints(workspace.specOf(textDocument.uri)).filter(({ position }) =>
      sharesLines({ start: position, end: position }, range),
    ),
  );
  connection.onCodeAction((request) => quickFixes(workspace.specOf(request.textDocument.uri), request));
  connection.onDocumentFormatting(({ textDocument }) => {
    const document = documents.get(textDocument.uri);
    return document && formattingEdits(document);
  });
  documents.listen(connection);
  connection.listen();
}
