import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";

// These tests replace the commands' actions, so no other file may share the program.
vi.resetModules();
const { program } = await import("./program.ts");
vi.resetModules();

let reached = "";
let printed = "";

/** Every command that the help shows, each with an action that only records its name. */
function disarmed(command, name) {
  const write = (text) => {
    printed += text;
  };
  command.exitOverride().configureOutput({ writeOut: write, writeErr: write });
  const shown = command.createHelp().visibleCommands(command);
  const children = command.commands.filter((child) => shown.includes(child));
  if (children.length === 0 || command.registeredArguments.length > 0) {
    command.action(() => {
      reached = name;
    });
  }
  return [{ name, command }, ...children.flatMap((child) => disarmed(child, `${name} ${child.name()}`))];
}

const commands = disarmed(program, "berth");

/** The arguments that a shell would give to the first `berth` of a line. */
function argumentsIn(line) {
  const [, rest] = /\bberth((?: (?:"[^"]*"|[^\s"|>)]+))*)/.exec(line);
  return rest.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ""));
}

describe.each(commands)("$name", ({ name, command }) => {
  test("has examples of itself in its help, and they parse", () => {
    printed = "";
    command.outputHelp();
    const [, examples] = printed.split(/^Examples?:\n/m);
    expect(examples).toBeDefined();
    for (const line of examples.trimEnd().split("\n")) {
      reached = "";
      program.parse(argumentsIn(line), { from: "user" });
      expect(`${reached} `, line).toMatch(new RegExp(`^${name} `));
    }
  });
});

test("the manual lists every command", () => {
  const page = readFileSync(new URL("../../docs/commands.md", import.meta.url), "utf8");
  const listed = page.match(/(?<=^\| |`, )`[a-z\\| -]+`/gm).flatMap((cell) => {
    const [first, choices] = cell.replaceAll("`", "").split(" ");
    return [first, ...(choices?.split("\\|").map((choice) => `${first} ${choice}`) ?? [])];
  });
  const names = commands.slice(1).map(({ name }) => name.replace("berth ", ""));
  expect(names.length).toBeGreaterThan(40);
  expect(names.filter((name) => !listed.includes(name))).toEqual([]);
});
