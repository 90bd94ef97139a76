import type { FailedList } from "../failed-lists.ts";
import type { HoldSearch } from "../hold-search.ts";

/**
 * A place that keeps objects which may name images. A call lists every object there, makes the store's holds match what
 * `search` finds in them, and gives what it could not list, of which it releases nothing. Two calls never overlap.
 */
export type HoldSource = (search: HoldSearch) => Promise<FailedList[]>;
