import { count } from "./amounts.ts";
import { UsageError } from "./errors.ts";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };

/** Parses a duration as `oc` writes it (`90s`, `1h30m`), and days too, into milliseconds. */
export function parseDuration(text: string): number {
  if (text === "0") return 0;
  if (!/^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(text)) {
    throw new UsageError(`"${text}" is not a duration: use a number and a unit, such as 90s, 1h30m or 14d`);
  }
  let total = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)([a-z]+)/g)) total += Number(amount) * (UNITS[unit] ?? 0);
  return Math.round(total);
}

/** A span of time in its largest sensible unit, such as "5 minutes". */
export function describeDuration(ms: number): string {
  const units = [
    ["day", DAY, 2],
    ["hour", HOUR, 2],
    ["minute", MINUTE, 2],
  ] as const;
  const [unit, size] = units.find(([, size, least]) => ms >= size * least) ?? ["second", SECOND];
  return count(Math.max(0, Math.floor(ms / size)), unit);
}

/** A time as Kubernetes writes it: UTC, in whole seconds. */
export function timestamp(ms: number = Date.now()): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}
