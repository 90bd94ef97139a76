import type { KubeClient } from "#core/kube/client";
import type { BlobStore } from "#core/store/blob-store";
import { badRequest } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import { authorize, type User } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import type { Context } from "#runtime/controller/context";
import { ownContent } from "#services/pull-check/own-registry";
import type { PullThrough } from "#services/registry/pull-through";
import type { Finding } from "../finding.ts";
import { safeText } from "../safe-text.ts";
import type { Diagnosis, Target } from "./index.ts";
import { ALL_KINDS, kindNamed, typeOf } from "./kinds.ts";
import { queryExternalRegistry } from "./query-external.ts";
import { queryOwnRegistry } from "./query-own.ts";
import { ClusterReader } from "./reader.ts";
import { type CauseReview, CauseReviews, causeReviewSchema } from "./schema.ts";

/** What a user may know of the kept copies that bear on a finding in one namespace. */
export type ExplainCopies = (user: User, finding: Finding, namespace: string) => Promise<string[]>;

/** What a CauseReview needs to read the cluster and to check images. */
export interface CauseReviewDependencies {
  /** The server's own client. Absent when it runs alone. */
  kube: KubeClient | undefined;
  bytes: BlobStore;
  pullThrough: PullThrough;
  explainCopies?: ExplainCopies;
}

/** `berth why` as a resource of berth.dev. It reads only what the caller could. */
export function causeReviewResource(context: Context, dependencies: CauseReviewDependencies): Resource {
  const { kube, bytes, pullThrough, explainCopies } = dependencies;
  return review(CauseReviews, causeReviewSchema, async ({ user }, { spec }) => {
    if (spec.text !== undefined) return reviewText(flowOf(user), spec);
    const target = targetOf(spec);
    if (!kube) throw badRequest("this server runs with no cluster, so it can explain only text");
    const { diagnoseLive } = await import("./index.ts");
    const reader = new ClusterReader(kube, (action) => authorize(context.authority, user, action));
    const diagnosis = await diagnoseLive(reader, target, async (query, signal) => {
      const local = context.names.localize(query.image);
      if (local) return queryOwnRegistry(context, ownContent(bytes, pullThrough, signal), user, local, query);
      return queryExternalRegistry(pullThrough.outside, "Berth's server", query, signal);
    });
    for (const finding of diagnosis.findings) {
      const namespace = finding.affected.find((one) => one.namespace)?.namespace ?? target.namespace;
      if (namespace && explainCopies)
        finding.notes.push(...(await explainCopies(user, finding, namespace)).map(safeText));
    }
    return diagnosis;
  });
}

async function reviewText(flow: string, { text = "", ...others }: CauseReview["spec"]): Promise<Diagnosis> {
  if (Object.values(others).some(Boolean)) throw badRequest("give either spec.text or an object, not both");
  const { diagnosisTask } = await import("./paste.ts");
  return { findings: await diagnosisTask(flow, text), unseen: [] };
}

function targetOf({ kind: word, namespace, name }: CauseReview["spec"]): Target {
  if (!word && !name) return { namespace };
  if (!word || !name) throw badRequest("spec.kind and spec.name go together");
  const kind = kindNamed(word);
  if (!kind) throw badRequest(`spec.kind must be one of ${ALL_KINDS.join(", ")}`);
  if (typeOf(kind).namespaced && !namespace) throw badRequest(`a ${kind} needs spec.namespace`);
  return { kind, namespace, name };
}
