import pino from "pino";
import { UsageError } from "../support/errors.ts";
import type { Log } from "../support/log.ts";

/** One JSON object a line, on standard error. */
export function createLogger(level = process.env.BERTH_LOG_LEVEL || "info"): Log {
  const known = [...Object.keys(pino.levels.values), "silent"];
  if (!known.includes(level)) throw new UsageError(`BERTH_LOG_LEVEL must be one of ${known.join(", ")}`);
  const formatters = { level: (name: string) => ({ level: name }) };
  return pino(
    { level, formatters, base: undefined, timestamp: pino.stdTimeFunctions.isoTime },
    pino.destination(process.stderr.fd),
  );
}
