import { type CopyRecord, copyTable, digestFor } from "#core/images/copies";
import type { Digest } from "#core/images/digest";
import { isProject } from "#core/images/projects";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import type { BlobStore } from "#core/store/blob-store";
import { Memo } from "#core/support/memo";
import type { ReviewCopy } from "#features/retention/check/kept-copies";
import type { Context } from "#runtime/controller/context";
import type { ExplainCopies } from "#services/diagnose/live/resource";
import type { Copies } from "./copies.ts";
import { probe } from "./probe.ts";
import { type ProjectImage, readRecord } from "./records.ts";
import { type CopyStatus, ImageCopies } from "./schema.ts";
import { hasLostBlobs, storedManifests } from "./stored.ts";

// What `berth check` and `berth why` say of copies.

const MAX_NOTES = 5;
const IN_WORDS: Record<CopyStatus["state"], string> = {
  Kept: "is kept",
  OnlyCopy: "is all that is left, and new pods get it",
  Copying: "is still being made",
  NotKept: "is not kept",
  Unused: "is not wanted by any workload",
};

/** Gives the reviewer for one run of the check. */
export function copyReviewer(context: Context, kube: KubeClient, copies: Copies, bytes: BlobStore): ReviewCopy {
  const { db } = context.store;
  const answers = new Memo();
  const isDamaged = async (key: ProjectImage, digest: Digest) =>
    hasLostBlobs(bytes, await storedManifests(db, await copies.repositoryOf(key), digest, copies.platforms()));
  return async (user, name, isRefused) => {
    const [project, image] = [keyOf(user).namespace ?? "", copies.nameOf(name)];
    if (!isProject(await context.findNamespace(project))) return { isKept: false, message: "it is not in a project" };
    if (!image) return { isKept: false, message: "it is excluded, or its registry is each node's choice" };
    const key = { project, image };
    // The grace of a refused login starts with whoever meets the refusal first.
    if (isRefused)
      await answers.once(["probe", key], async () => (await readRecord(db, key)) && probe(context, copies, key, true));
    const record = await readRecord(db, key);
    const workload = record && workloadNamed(record, user.kind, keyOf(user).name);
    if (!workload || record.optedOut.includes(workload))
      return { isKept: false, message: "it has opted out, or is new" };

    const { state, message } = await copies.statusOf({ ...record, policyRefusal: undefined }, workload);
    const isKept = state === "Kept" || state === "OnlyCopy";
    const digest = isKept && digestFor(record, workload);
    if (digest && (await answers.once([key, digest], () => isDamaged(key, digest))))
      return { isKept: false, hasFailed: true, message: "its copy has lost a layer in Berth's store" };
    const policyRefusal = isKept ? await answers.once(key, () => copies.policyRefusalOf(kube, record)) : undefined;
    return {
      isKept,
      isOnlyCopy: state === "OnlyCopy",
      hasFailed: state === "NotKept",
      message: message ?? (isKept ? undefined : "it is being copied"),
      policyRefusal,
    };
  };
}

export function copyExplainer({ store, authority }: Context, copies: Copies): ExplainCopies {
  return async (user, { image, affected }, namespace) => {
    const action = { verb: "list", group: ImageCopies.group, resource: ImageCopies.plural, namespace };
    if (!(await authority.allows(user, action))) return [];
    const failing = copies.nameOf(image ?? "");
    const isUsed = (record: CopyRecord) =>
      affected.length === 0 || affected.some(({ kind, name }) => workloadNamed(record, kind, name));
    const records = await copyTable.list(store.db, { namespace });
    const relevant = records.filter((record) => (image ? record.image === failing : record.loss && isUsed(record)));
    const notes = [];
    for (const record of relevant.slice(0, MAX_NOTES)) {
      const { state, message } = await copies.statusOf(record);
      // A finding about an image that its registry never served says all that there is to say.
      if (state === "NotKept" && !record.upstream && !record.failure) continue;
      notes.push(`Berth's copy of ${record.image} ${IN_WORDS[state]}${message ? `: ${message}` : ""}.`);
    }
    return notes;
  };
}

/** The workload of an object of which only the name is known. A pod's name starts with its owner's. */
function workloadNamed({ users, optedOut }: CopyRecord, kind: string | undefined, name: string): string | undefined {
  const exact = users.find((user) => user.kind === kind && user.name === name);
  if (exact || kind !== "Pod") return exact?.workload;
  const owners = [...users, ...optedOut.map((workload) => ({ workload, name: workload.split("/")[1] ?? "" }))];
  const possible = owners.filter((owner) => name.startsWith(`${owner.name}-`));
  return possible.sort((a, b) => b.name.length - a.name.length)[0]?.workload;
}
