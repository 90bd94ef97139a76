import { sum } from "#core/support/collections";
import type { ObservedAt } from "../observations.ts";
import { AGE } from "./statements.ts";

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, y: 31_536_000 };
const AGES = new RegExp(`^(?:[a-z][a-z\\d-]{0,62} )?(${AGE}) (?:(${AGE}) )?|^(?:Normal|Warning) \\w{1,60} (${AGE}) `);

/** When an event was last seen. Lists of events are often out of order, and a console's has the newest first. */
export function timeOfEvent(text: string, table: number): Omit<ObservedAt, "order"> {
  const ages = AGES.exec(text)?.slice(1).filter(Boolean) ?? [];
  if (ages.length > 0 && !ages.includes("<unknown>")) {
    return { clock: `age ${table}`, time: -Math.min(...ages.map(secondsOf)) };
  }
  const [, hours, minutes, seconds, half] = /^(\d{1,2}):(\d\d):(\d\d) ([AP])M/.exec(text) ?? [];
  if (!half) return {};
  const hour = (Number(hours) % 12) + (half === "P" ? 12 : 0);
  return { clock: "day", time: (hour * 60 + Number(minutes)) * 60 + Number(seconds) };
}

/** The time of a log line within its year, as a number that sorts. `journalctl -r` has the newest first. */
export function timeOfLogLine(text: string): Omit<ObservedAt, "order"> {
  const stamp = /(?:\b[IWEF]|\b\d{4}-)(\d\d-?\d\d[T ]\d\d:\d\d:\d\d)/.exec(text.slice(0, 160))?.[0];
  if (!stamp) return {};
  // klog writes local time, and the runtimes write UTC.
  return { clock: /^\d/.test(stamp) ? "iso" : "klog", time: Number(stamp.replace(/\D/g, "")) };
}

function secondsOf(age: string): number {
  return sum([...age.matchAll(/(\d+)(\w)/g)].map(([, n, unit = ""]) => Number(n) * (SECONDS[unit] ?? 0)));
}
