import { UsageError } from "#core/support/errors";

export const LOG_LEVEL_VARIABLE = "BERTH_LOG_LEVEL";

const LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];

/** What the environment asks for, if anything. `berth up` and `berth install` pass it on to the servers they start. */
export function requestedLogLevel(): string | undefined {
  const level = process.env[LOG_LEVEL_VARIABLE] || undefined;
  if (level && !LEVELS.includes(level))
    throw new UsageError(`${LOG_LEVEL_VARIABLE} must be one of ${LEVELS.join(", ")}`);
  return level;
}
