import { Command } from "commander";
import type { Finding } from "../../src/engines/setup/doctor.js";
import { printResult, type JsonFlag } from "../output.js";

function format({ name, ok, detail, remedy }: Finding): string {
  const text = remedy ? `${detail}\nmend: ${remedy}` : detail;
  const heading = `${(ok ? "ok" : "missing").padEnd(8)}${name.padEnd(13)}`;
  return heading + text.replaceAll("\n", `\n${" ".repeat(heading.length)}`);
}

export const doctor = new Command("doctor")
  .description("say what works on this machine, and how to mend what does not")
  .action(async (flags: JsonFlag) => {
    const { diagnose } = await import("../../src/engines/setup/doctor.js");
    const { probeEngine } = await import("../../src/training/probe.js");
    const findings = await diagnose((engine, device) => probeEngine({ engine, device }));
    printResult(flags, { findings }, findings.map(format).join("\n"));
  });
