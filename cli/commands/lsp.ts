import { Command, Option } from "commander";

export const lsp = new Command("lsp")
  .description("serve an editor by the Language Server Protocol, on standard input and output")
  // Clients add these two by convention. vscode-languageserver reads the second itself, and ends with that process.
  .addOption(new Option("--stdio").hideHelp())
  .addOption(new Option("--clientProcessId <id>").hideHelp())
  .action(async () => {
    const { serve } = await import("../../src/editor/server.js");
    serve(process.stdin, process.stdout);
  });
