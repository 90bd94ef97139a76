import pg from "pg";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { StoreUnavailable } from "../engine.ts";

const { INT8, NUMERIC, TEXT } = pg.types.builtins;

/** The classes of errors that say nothing of the query: no connection, a shutdown, no room for a client, a standby. */
const UNAVAILABLE = /^(08|57P|53300|25P03|25006)/;

// PostgreSQL's text cannot hold NUL, and SQLite's can. This escape keeps the order of texts.
const escapeNul = (text: string) => text.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
const restoreNul = (text: string) => text.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01");

export function clientConfig(url: string, queryTimeoutMs: number): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  types.setTypeParser(INT8, Number);
  types.setTypeParser(NUMERIC, Number);
  types.setTypeParser(TEXT, restoreNul);
  return {
    connectionString: url,
    fallback_application_name: "berth",
    connectionTimeoutMillis: 10 * SECOND,
    query_timeout: queryTimeoutMs,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10 * SECOND,
    types,
  };
}

/** Runs a query. If the text has several statements, the result is the last one's. */
export async function query<Row extends pg.QueryResultRow>(
  client: pg.ClientBase,
  { name, text }: { name?: string; text: string },
  parameters: readonly unknown[] = [],
): Promise<pg.QueryResult<Row>> {
  const values = parameters.map((value) => (typeof value === "string" ? escapeNul(value) : value));
  const result = await client.query<Row>({ name, text, values }).catch(rethrow);
  return Array.isArray(result) ? result.at(-1) : result;
}

/** Throws a copy of an error, since the driver's own may reference the client and so the password. */
export function rethrow(error: unknown): never {
  if (error instanceof pg.DatabaseError && !UNAVAILABLE.test(error.code ?? ""))
    throw Object.assign(new Error(error.message), { code: error.code });
  throw new StoreUnavailable(`PostgreSQL cannot be reached: ${messageOf(error)}`);
}

/** A connection that breaks fails its queries. It also emits an error, which would end the process if nobody listened. */
export function ignoreErrors(emitter: NodeJS.EventEmitter): void {
  emitter.on("error", () => undefined);
}
