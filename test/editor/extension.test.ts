/** Which server the VS Code extension starts, and when. VS Code and its client library are stand-ins here. */
import { readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { packagePath } from "../../src/system/paths.js";
import { folderWith } from "../language/elaborate/support.js";

async function activated({ isTrusted = true, installed = true, server = "" }) {
  const folder = realpathSync(folderWith(installed ? { "node_modules/suavc/package.json": "{}" } : {}));
  const started: unknown[] = [];
  let grantTrust = async () => {};
  const workspace = {
    isTrusted,
    workspaceFolders: [{ uri: { fsPath: folder } }],
    getConfiguration: () => ({ get: () => server }),
    onDidGrantWorkspaceTrust: (listener) => (grantTrust = listener),
  };
  function LanguageClient(_id, _name, options) {
    return { start: async () => started.push(options) };
  }
  const standIns = {
    vscode: { workspace },
    "vscode-languageclient/node": { LanguageClient, TransportKind: { stdio: 0 } },
  };
  const require = (name: string) => standIns[name] ?? createRequire(import.meta.url)(name);
  const exports = {} as { activate };
  runInNewContext(readFileSync(packagePath("editors/vscode/extension.cjs"), "utf8"), { require, exports, process });
  await exports.activate({ subscriptions: [] });
  return { folder, started, grantTrust };
}

test("nothing starts until the workspace is trusted, and then its own suavc does", async () => {
  const { folder, started, grantTrust } = await activated({ isTrusted: false });
  expect(started).toEqual([]);
  await grantTrust();
  expect(started).toMatchObject([{ module: join(folder, "node_modules/suavc/cli/suavc.js"), args: ["lsp"] }]);
});

test("the setting comes first, and the PATH last", async () => {
  const { folder, started } = await activated({ server: "tools/suavc.js" });
  expect(started).toMatchObject([{ module: join(folder, "tools/suavc.js") }]);
  expect((await activated({ installed: false })).started).toMatchObject([{ command: "suavc", args: ["lsp"] }]);
});
