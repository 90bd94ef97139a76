import { z } from "zod";
import { CAUSES } from "./finding.ts";

/** As much of a finding as the status of a failed rollout or build carries. */
export const briefFindingSchema = z
  .object({
    cause: z.enum(CAUSES),
    image: z.string().optional(),
    summary: z.string(),
    fix: z.string().describe("The next step, as a shell command."),
  })
  .describe("The root cause of the failure, as berth why would name it.");

export type BriefFinding = z.infer<typeof briefFindingSchema>;
