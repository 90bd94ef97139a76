import type { CopyRecord, Loss } from "#core/images/copies";
import type { Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { neededBlobsOf } from "#core/images/manifest";
import { parseReference } from "#core/images/reference";
import { StatusError } from "#core/kinds/status";
import { forEachConcurrently } from "#core/support/concurrency";
import { MINUTE, SECOND } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { withTimeout } from "#core/support/wait";
import type { Context } from "#runtime/controller/context";
import type { RegistryClient } from "#runtime/registry-client/client";
import type { Copies } from "./copies.ts";
import { causeOf } from "./origins.ts";
import { type ProjectImage, readRecord, updateRecord } from "./records.ts";
import { storedManifests } from "./stored.ts";

/** What a registry said of an image: its digest, how it has lost it, or why it was not asked. */
export type Answer = { digest: Digest } | (Pick<Loss, "cause" | "message"> & { timedOut?: true }) | { failure: string };

export const PROBE_TIMEOUT_MS = 10 * SECOND;
/** The shortest time between two probes of an image that is kept. */
export const MIN_PROBE_GAP_MS = 5 * SECOND;
const PARTS_AT_ONCE = 4;

/** Asks an image's registry with HEAD, and records the answer. With `thorough`, it asks for each part of the copy too. */
export async function probe(context: Context, copies: Copies, key: ProjectImage, thorough: boolean): Promise<Answer> {
  const { store } = context;
  const { tag = "", digest: named } = parseReference(key.image);

  async function ask(client: RegistryClient, repository: string): Promise<Answer> {
    const digest = await client.findDigest(repository, named ?? tag).catch(async (error: unknown) => {
      // Some registries tell a stranger that a private repository does not exist.
      const isHidden =
        client.isAnonymous && causeOf(error) === "missing" && (await readRecord(store.db, key))?.needsLogin;
      throw isHidden ? new RegistryError("DENIED", `${client.registry} accepts no login of the project`) : error;
    });
    const kept =
      thorough && (await storedManifests(store.db, await copies.repositoryOf(key), digest, copies.platforms()));
    const parts = [...(kept || [])].flatMap(([one, manifest]) => [
      ...(one === digest ? [] : [{ digest: one, isServed: () => client.hasManifest(repository, one) }]),
      ...neededBlobsOf(manifest).map((blob) => ({ ...blob, isServed: () => client.hasBlob(repository, blob.digest) })),
    ]);
    await forEachConcurrently(parts, PARTS_AT_ONCE, async (part) => {
      if (await part.isServed()) return;
      throw new RegistryError("BLOB_UNKNOWN", `${client.registry}/${repository} lacks ${part.digest}`);
    });
    return { digest };
  }

  const answer = await withTimeout(context.signal, PROBE_TIMEOUT_MS, (signal) =>
    copies.origins.visit(key, signal, ask).catch((error: unknown): Answer => {
      context.signal.throwIfAborted();
      if (signal.aborted) return { cause: "unreachable", message: "it does not answer", timedOut: true };
      if (!(error instanceof Failure) || error instanceof StatusError) throw error;
      const cause = causeOf(error);
      return cause ? { cause, message: error.message } : { failure: error.message };
    }),
  );
  await updateRecord(store, key, (record) => withAnswer(record, answer, store.now()));
  return answer;
}

export function withAnswer(record: CopyRecord, answer: Answer, now: number): Partial<CopyRecord> {
  const { loss, failure, refusedSince } = record;
  if ("failure" in answer)
    return { loss: undefined, failure: { message: answer.failure, since: failure?.since ?? now } };
  if ("digest" in answer) {
    const stands = (loss?.until ?? 0) > now;
    return { upstream: answer.digest, refusedSince: undefined, loss: stands ? loss : undefined };
  }
  const { cause } = answer;
  // The words of one fault may differ each time, and would be written each time.
  const message = loss?.cause === cause ? loss.message : answer.message;
  return {
    loss: { ...loss, cause, message, since: loss?.since ?? now },
    // A registry that says that it lacks the image has let the project in.
    refusedSince: cause === "refused" ? (refusedSince ?? now) : cause === "missing" ? undefined : refusedSince,
  };
}

/** The time between two probes. It grows with the age of a fault, and faster where no pod would gain by the answer. */
export function probeGapMs({ loss, failure }: CopyRecord, isKept: boolean, now: number, checkEveryMs: number): number {
  const fault = loss ?? failure;
  if (!fault) return checkEveryMs;
  const age = now - fault.since;
  const gap = loss && isKept ? Math.min(Math.max(age / 10, MIN_PROBE_GAP_MS), 5 * MINUTE) : Math.max(age / 2, SECOND);
  return Math.min(gap, checkEveryMs);
}
