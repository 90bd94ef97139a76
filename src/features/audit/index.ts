import { SECOND } from "#core/support/duration";
import { unlessDiskFull } from "#core/support/errors";
import { KeyedMutex } from "#core/support/keyed-mutex";
import { periodically } from "#core/support/periodic";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import type { Resource } from "#runtime/api/resource";
import type { AuditLog } from "#runtime/audit/audit-log";
import { flowOf } from "#runtime/auth/flows";
import { type AuditReview, AuditReviews, auditReviewSchema } from "./schema.ts";
import { searchEvents } from "./search.ts";
import { readSpools } from "./spool.ts";

export function feature({ mode, context, data, audit }: FeatureDependencies & { audit: AuditLog }): Feature {
  const { store } = context;
  const mutex = new KeyedMutex();
  /** On a full disk the events stay in their files. */
  async function collect(): Promise<void> {
    await mutex.run("spools", () => readSpools(store, audit, data.path("logs"))).catch(unlessDiskFull);
  }
  // No controller, since the files are this process's to read whether or not it leads.
  if (mode === "local") void periodically(context, "reading the API server's audit events", SECOND, collect);

  /** It shows what happened in every project, so it needs the cluster-wide right to create one. */
  const reviews: Resource<AuditReview> = {
    type: AuditReviews,
    schema: auditReviewSchema,
    storage: {
      async create({ user }, sent) {
        await Promise.all([collect(), audit.writer.flush().catch(unlessDiskFull)]);
        return { ...sent, status: await searchEvents(store.db, sent.spec, flowOf(user)) };
      },
    },
  };
  return { resources: [reviews] };
}
