import type { FailedList } from "../failed-lists.ts";
import type { HoldSearch } from "../hold-search.ts";

/** A place that keeps objects which may name images. */
export interface HoldSource {
  /**
   * Lists every object there, makes the store's holds match what `search` finds in them, and gives what it could not
   * list. It releases nothing of what it could not list. Two calls never overlap.
   */
  refresh(search: HoldSearch): Promise<FailedList[]>;
}
