import type { RevisionDraft } from "./draft.ts";
import type { RolloutFault } from "./faults.ts";

export type StageOutcome =
  | { is: "finished" }
  /** Working as it should, for as long as that takes: only the deadline applies. */
  | { is: "busy" }
  | { is: "blocked"; by: RolloutFault }
  | { is: "failed"; by: RolloutFault };

/** A strategy is a list of stages. Each is run until it finishes, which is recorded before the next one starts. */
export interface RolloutStage {
  name: string;
  run(draft: RevisionDraft): StageOutcome;
  /** What failing or timing out in this stage means, if not an ordinary failure of the rollout. */
  onFailure?: "abort" | "ignore";
}

export const FINISHED: StageOutcome = { is: "finished" };
export const BUSY: StageOutcome = { is: "busy" };
