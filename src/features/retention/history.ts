import { readEvents } from "#core/images/history";
import { formatRepository } from "#core/images/registry-names";
import { StatusError } from "#core/kinds/status";
import { timestamp } from "#core/support/duration";
import { badRequest } from "#runtime/api/errors";
import { authorize, type User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { streamAction } from "#services/registry/access";
import { requireRepository } from "#services/streams/repositories";
import type { HistoryReport, HistoryReview } from "./history-schema.ts";
import { parseSelection } from "./selection.ts";

export async function reviewHistory(context: Context, user: User, spec: HistoryReview["spec"]): Promise<HistoryReport> {
  const { project, stream, tag, digest } = parseSelection(spec.reference, spec.namespace, context.names);
  if (!project || !stream) throw badRequest("a history is a stream's: write project/stream@digest");
  await authorize(context.authority, user, streamAction("get", project, stream));
  const repository = await requireRepository(context, { project, stream });
  const events = await context.store.read((db) => readEvents(db, repository, { tag, digest }, spec.limit + 1));
  if (events.length === 0 && tag && !digest)
    throw new StatusError("NotFound", `${formatRepository(repository)} has never had a tag ${tag}`);
  return {
    repository: formatRepository(repository),
    events: events.slice(-spec.limit).map(({ at, digest, source, ...event }) => ({
      time: timestamp(at),
      ...event,
      digest: digest ?? undefined,
      source: source ?? undefined,
    })),
    truncated: events.length > spec.limit,
  };
}
