import { Command } from "commander";
import { expect, test } from "vitest";
import { dataOption, readingLabels, refuseRepeats, setOption, sizeOption } from "../../cli/options.js";

function parse(line: string) {
  const command = readingLabels(new Command()).addOption(dataOption("")).addOption(setOption()).addOption(sizeOption());
  refuseRepeats(command.option("-o, --out <file>").option("--force"));
  return command
    .exitOverride()
    .configureOutput({ writeErr: () => {} })
    .parse(line.split(" "), { from: "user" })
    .opts();
}

test("the flags that may be repeated keep every value", () => {
  expect(
    parse("--data a --data b --map x=drone,y=ignore --map z=background --set p=1 --set q=2 --force --force"),
  ).toEqual({
    data: ["a", "b"],
    map: { x: "drone", y: "ignore", z: "background" },
    set: ["p=1", "q=2"],
    force: true,
  });
});

test.each([
  ["-o a --out=b", "given twice"],
  ["--size 8x8 --size 16x16", "given twice"],
  ["--unlabelled skip --unlabelled empty", "given twice"],
  ["--set p=1 --set p=2", "--set p=1 is given too"],
  ["--map x=a --map x=b", "mapped twice"],
  ["--map x", "Give pairs"],
])("%s is refused", (line, message) => expect(() => parse(line)).toThrow(message));
