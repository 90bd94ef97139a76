import type { Draft } from "./draft.ts";
import type { Fault } from "./faults.ts";

export type Outcome =
  | { is: "finished" }
  /** Working as it should, for as long as that takes: only the deadline applies. */
  | { is: "busy" }
  | { is: "blocked"; by: Fault }
  | { is: "failed"; by: Fault };

/** A strategy is a list of stages. Each is run until it finishes, which is recorded before the next one starts. */
export interface Stage {
  name: string;
  run(draft: Draft): Outcome;
  /** What failing or timing out in this stage means, if not an ordinary failure of the rollout. */
  onFailure?: "abort" | "ignore";
}

export const FINISHED: Outcome = { is: "finished" };
export const BUSY: Outcome = { is: "busy" };
