// Just enough of a Dockerfile's syntax to find its instructions and add some. Buildah reads the rest.

import { unlessThrows } from "#core/support/errors";

/** One instruction of a Dockerfile, or a comment or blank line. */
export interface Instruction {
  /** In upper case. Empty for a comment or a blank line. */
  keyword: string;
  /** The arguments after the keyword, without flags. */
  words: string[];
  flags: string[];
  /** Whether the words are a JSON list. */
  isList: boolean;
  /** As written, with its continuation lines and here-documents. */
  text: string;
}

const SKIPPED = /^\s*(#|$)/;
const CONTINUED = { backslash: /\\\s*$/, backtick: /`\s*$/ };
export const HERE_DOCUMENT = /^\d*<<-?(["']?)([^<"']+)\1$/;

export function parseDockerfile(text: string): Instruction[] {
  const directives = text.match(/^(#\s*\w+\s*=.*\n)*/)?.[0] ?? "";
  const continued = /^#\s*escape\s*=\s*`/im.test(directives) ? CONTINUED.backtick : CONTINUED.backslash;
  const lines = text.split("\n");
  const instructions: Instruction[] = [];
  for (let start = 0; start < lines.length; ) {
    let { joined, end } = joinLines(lines, start, continued);
    const instruction = split(joined);
    for (const word of ["RUN", "COPY", "ADD"].includes(instruction.keyword) ? instruction.words : []) {
      const terminator = word.match(HERE_DOCUMENT)?.[2];
      const last = lines.findIndex((line, index) => index >= end && line.replace(/^\t+/, "") === terminator);
      if (last >= 0) end = last + 1;
    }
    instructions.push({ ...instruction, text: lines.slice(start, end).join("\n") });
    start = end;
  }
  return instructions;
}

/**
 * What each line would be if an instruction began there, with either escape character. For checks that must hold even
 * where Buildah ends an instruction or a here-document at another line than `parseDockerfile` does.
 */
export function* possibleInstructions(text: string): Generator<Omit<Instruction, "text">> {
  // Go takes this for white space, and JavaScript does not.
  const lines = text.replaceAll("\u0085", " ").split("\n");
  for (const start of lines.keys()) {
    for (const continued of Object.values(CONTINUED)) {
      const instruction = split(joinLines(lines, start, continued).joined);
      yield instruction.keyword === "ONBUILD" ? split(instruction.words.join(" ")) : instruction;
    }
  }
}

function joinLines(lines: string[], start: number, continued: RegExp): { joined: string; end: number } {
  let [joined, end] = ["", start];
  for (let goesOn = true; goesOn && end < lines.length; end++) {
    const line = lines[end] ?? "";
    goesOn = SKIPPED.test(line) ? end > start : continued.test(line);
    if (!SKIPPED.test(line)) joined += line.replace(continued, "");
  }
  return { joined, end };
}

export function hasHereDocument({ words, text }: Instruction): boolean {
  const lastLine = text.split("\n").at(-1)?.replace(/^\t+/, "");
  return words.some((word) => word.match(HERE_DOCUMENT)?.[2] === lastLine);
}

function split(line: string): Omit<Instruction, "text"> {
  const [keyword = "", ...rest] = line.trim().split(/\s+/);
  const firstWord = rest.findIndex((word) => !word.startsWith("--"));
  const flags = firstWord < 0 ? rest : rest.slice(0, firstWord);
  const words = rest.slice(flags.length);
  const text = words.join(" ");
  const list = text.startsWith("[") ? unlessThrows<string[]>(() => JSON.parse(text).map(String)) : undefined;
  return { keyword: keyword.toUpperCase(), flags, words: list ?? words, isList: list !== undefined };
}

/** Writes ENV and LABEL instructions whose values stay text, whatever is in them. */
export class Assignments {
  /** No instruction can hold a line break, so such values travel as build arguments. These are the flags for them. */
  readonly flags: string[] = [];

  write(keyword: "ENV" | "LABEL", values: Record<string, string | undefined>): string[] {
    const lines: string[] = [];
    const word = (text: string) => {
      if (!/[\r\n]/.test(text)) return /^[\w@:./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
      const name = `BERTH_TEXT_${this.flags.length}`;
      this.flags.push(`--build-arg=${name}=${text}`);
      lines.push(`ARG ${name}`);
      return `"$${name}"`;
    };
    const pairs = Object.entries(values).flatMap(([name, value]) =>
      value === undefined ? [] : `${word(name)}=${word(value)}`,
    );
    return pairs.length > 0 ? [...lines, `${keyword} ${pairs.join(" ")}`] : [];
  }
}
