/* eslint-disable @typescript-eslint/no-require-imports -- VS Code loads an extension as CommonJS. */
const { createRequire } = require("node:module");
const { dirname, join, resolve } = require("node:path");
const { window, workspace } = require("vscode");
const { LanguageClient, TransportKind } = require("vscode-languageclient/node");

let client;

function installedIn(folder) {
  try {
    return join(dirname(createRequire(join(folder, "package.json")).resolve("suavc/package.json")), "cli/suavc.js");
  } catch {
    return undefined;
  }
}

/** The workspace's own suavc comes ahead of a global one, so that the editor and the commands agree. */
function serverOptions() {
  const folders = (workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
  const chosen = workspace.getConfiguration("suav").get("server");
  const script = chosen ? resolve(folders[0] ?? "", chosen) : folders.map(installedIn).find(Boolean);
  if (script) return { module: script, args: ["lsp"], transport: TransportKind.stdio };
  // On Windows npm installs a command as a .cmd file, which only a shell runs.
  return { command: "suavc", args: ["lsp"], options: { shell: process.platform === "win32" } };
}

async function start() {
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "suav" }));
  client = new LanguageClient("suav", "suav", serverOptions(), { documentSelector });
  try {
    await client.start();
  } catch {
    client = undefined;
    window.showErrorMessage("suavc did not start. Install it in this workspace or on the PATH, or set suav.server.");
  }
}

/** Every way of finding the server can lead to a workspace's own program, so none is tried without trust. */
exports.activate = async ({ subscriptions }) => {
  if (workspace.isTrusted) await start();
  else subscriptions.push(workspace.onDidGrantWorkspaceTrust(start));
};

exports.deactivate = () => client?.stop();
