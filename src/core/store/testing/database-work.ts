import { DefaultQueryExecutor } from "kysely";
import { vi } from "vitest";
import { sum } from "#core/support/collections";

/** What this process asked of any database. Unlike a time, it is the same on every machine. */
export interface DatabaseWork {
  queries: number;
  /** The bytes of the values that were sent, and of the rows that came back. */
  bytes: number;
  /** The most queries that ran in one transaction. */
  longestTransaction: number;
}

export async function databaseWork(work: () => Promise<unknown>): Promise<DatabaseWork> {
  const measured = { queries: 0, bytes: 0, longestTransaction: 0 };
  const transactions = new Map<unknown, number>();
  const { prototype } = DefaultQueryExecutor;
  const { executeQuery, withConnectionProvider } = prototype;
  const bytesOf = (values: readonly unknown[]) => sum(values.map((value) => String(value).length));
  // Each transaction gets an executor of its own.
  const begin = vi.spyOn(prototype, "withConnectionProvider").mockImplementation(function (this: unknown, provider) {
    const executor = withConnectionProvider.call(this, provider);
    transactions.set(executor, 0);
    return executor;
  });
  const execute = vi.spyOn(prototype, "executeQuery").mockImplementation(async function (
    this: unknown,
    query,
    ...rest
  ) {
    const result = await executeQuery.call(this, query, ...rest);
    measured.queries++;
    measured.bytes += bytesOf(query.parameters) + sum(result.rows.map((row) => bytesOf(Object.values(row as object))));
    const count = transactions.get(this);
    if (count !== undefined) transactions.set(this, count + 1);
    measured.longestTransaction = Math.max(measured.longestTransaction, (count ?? 0) + 1);
    return result;
  });
  try {
    await work();
  } finally {
    begin.mockRestore();
    execute.mockRestore();
  }
  return measured;
}
