import pino from "pino";
import type { Log } from "#core/support/log";
import { requestedLogLevel } from "./log-level.ts";

// Standard error may be a file on a full disk. Its lines are then dropped, and the process goes on.
process.stderr.on("error", () => undefined);

/** One JSON object a line, on standard error. */
export function createLogger(level = requestedLogLevel() ?? "info"): Log {
  const formatters = { level: (name: string) => ({ level: name }) };
  return pino({ level, formatters, base: undefined, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
}
