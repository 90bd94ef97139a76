import { stringifyJson } from "#core/support/json";
import type { ReportOptions } from "./command.ts";

export { count, formatBytes } from "#core/support/amounts";

/** Results go to standard output. */
export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Progress and advice go to standard error. */
export function progress(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function report<T>({ output }: ReportOptions, result: T, asText: (result: T) => string): void {
  print(output === "json" ? stringifyJson(result, 2) : asText(result));
}

export function table(header: string[], rows: string[][]): string {
  const lines = [header, ...rows].map((row) => row.map(printable));
  const widths = header.map((_, column) => lines.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const pad = (cell: string, column: number) => cell.padEnd(widths[column] ?? 0);
  return lines.map((row) => row.map(pad).join("   ").trimEnd()).join("\n");
}

/** Text from users, made safe for a terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, " ");
}
