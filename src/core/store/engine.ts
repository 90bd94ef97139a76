import type { Db } from "./tables.ts";

/** One replica's term as the leader. */
export interface Term {
  /** Rises with each term. */
  readonly number: number;
  /** Aborts when this replica learns that the term is over, which may be some time after it is. */
  readonly signal: AbortSignal;
  /** Asks the database, and throws unless the term still lasts. */
  confirm(): Promise<void>;
  resign(): Promise<void>;
}

/** What a store needs of its database. */
export interface Engine {
  readonly db: Db;
  /** Where the database is, without any password. */
  readonly location: string;
  /** Whether other servers may use it at the same time. */
  readonly isShared: boolean;
  /** All of `work` sees one state of the tables. */
  read<T>(work: (db: Db) => Promise<T>): Promise<T>;
  /** Runs the only write transaction of all replicas. `work` is given the number of the latest term. */
  write(durable: boolean, work: (db: Db, term: number) => Promise<void>): Promise<void>;
  /** Called before each write of a transaction. What it gives is called after it, and throws if there is no room for it. */
  guardRoom?(isEssential: boolean): (() => void) | undefined;
  /** Learns of every commit that came before the call. It never fails: in doubt, everything counts as changed. */
  catchUp(): Promise<void>;
  /** Makes this replica the leader, unless another is. One that leads already gets its term again. */
  tryToLead(): Promise<Term | undefined>;
  close(): Promise<void>;
}

/** The database cannot be used now. A write that fails with this error may still have been committed. */
export class StoreUnavailable extends Error {
  override name = "StoreUnavailable";
}

export class Deposed extends Error {
  override name = "Deposed";

  constructor() {
    super("this replica is no longer the leader");
  }
}
