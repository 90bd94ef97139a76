import { Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "#core/support/duration";
import { messageOf } from "#core/support/errors";

// Every command's file loads for `--help`, so each imports what it needs to run inside its action.

/** The flag that `command` adds. */
export interface DataOptions {
  data?: string;
}

/** The flag that `outputOption` adds. */
export interface ReportOptions {
  output: "text" | "json";
}

/** A command with the flag that all of them take. */
export function command(nameAndArguments: string, summary: string): Command {
  const [name, ...operands] = nameAndArguments.split(" ");
  const created = new Command(name).description(summary);
  if (operands.length > 0) created.arguments(operands.join(" "));
  return created.option("--data <dir>", "the data directory (default: $BERTH_DATA, else ~/.local/share/berth)");
}

/** The examples at the end of a command's help. */
export function examples(...lines: string[]): string {
  return [lines.length > 1 ? "\nExamples:" : "\nExample:", ...lines].join("\n  ");
}

export function outputOption(): Option {
  return new Option("-o, --output <format>", "how to print the result").choices(["text", "json"]).default("text");
}

export function integerBetween(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };
}

export function checkedBy(isValid: (text: string) => unknown, rule: string): (text: string) => string {
  return (text) => {
    if (isValid(text)) return text;
    throw new InvalidArgumentError(`It ${rule}.`);
  };
}

export function duration(text: string): string {
  try {
    parseDuration(text);
    return text;
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}
