/** Makes any text one word of a POSIX shell command. */
export function quote(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

type Word = string | number;

/** A template for shell code in which every value is one word, and every list is several. */
export function sh(code: TemplateStringsArray, ...values: (Word | readonly Word[])[]): string {
  const words = values.map((value) => [value].flat().map(String).map(quote).join(" "));
  return String.raw({ raw: code }, ...words);
}

/** A script that stops at the first failing command. */
export function script(...lines: (string | string[])[]): string {
  return `${["#!/bin/sh", "set -eu", ...lines.flat()].join("\n")}\n`;
}
