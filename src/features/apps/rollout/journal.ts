import { z } from "zod";
import { unlessThrows } from "#core/support/errors";
import { parseJson } from "#core/support/json";
import { briefFindingSchema } from "#services/diagnose/brief";

const entry = z.object({
  at: z.number(),
  text: z.string(),
  /** A pod whose output belongs at this point of the rollout's log. */
  pod: z.object({ name: z.string(), uid: z.string() }).optional(),
});

const journal = z.object({
  /** Counts every start of this revision's rollout, by hand or not. */
  attempt: z.int(),
  /** How many times in a row Berth has started it again by itself. */
  retries: z.int(),
  /** The stages of the strategy that are over. */
  finished: z.array(z.string()),
  /** Where the deadline counts from. */
  startedAt: z.number(),
  /** Where the time-out counts from. */
  advancedAt: z.number(),
  scaledAt: z.number().optional(),
  /** The most pods that were available. Only more is progress, so pods that come and go do not extend a rollout. */
  mostAvailable: z.int(),
  /** The fault of the infrastructure that has stopped the clocks. */
  waiting: z.object({ since: z.number(), reason: z.string(), message: z.string() }).optional(),
  /** `aborted`: by a hook. `pod`: whose last log lines were kept. */
  failure: z
    .object({
      at: z.number(),
      message: z.string(),
      aborted: z.boolean(),
      pod: z.string().optional(),
      finding: briefFindingSchema.optional().catch(undefined),
    })
    .optional(),
  /** The last entries of the rollout's log (`story`), and how many it has had in all (`told`). */
  story: z.array(entry),
  told: z.int(),
});

/** All that Berth remembers of a rollout, kept in an annotation of its revision. Times are in milliseconds. */
export type Journal = z.infer<typeof journal>;
export type RolloutLogEntry = z.infer<typeof entry>;

/** A revision that OpenShift made has no journal, and one that cannot be read counts as none. */
export function parseJournal(text: string | undefined): Journal {
  const blank = { attempt: 0, retries: 0, finished: [], startedAt: 0, advancedAt: 0, mostAvailable: 0 };
  return parseAnnotation(journal, text) ?? { ...blank, story: [], told: 0 };
}

export function parseAnnotation<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  return unlessThrows(() => schema.parse(parseJson(text ?? "")));
}
