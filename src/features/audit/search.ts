import type { Db } from "#core/store/tables";
import { giveWay } from "#core/support/fair-queue";
import { type AuditEvent, SignInAnnotation } from "#runtime/audit/event";
import { type Position, readEvents } from "#runtime/audit/table";
import type { AuditReview } from "./schema.ts";

type Query = AuditReview["spec"];

/** The newest events that match. It reads in batches, and gives way between them. */
export async function searchEvents(db: Db, query: Query, flow: string): Promise<NonNullable<AuditReview["status"]>> {
  const since = query.since ? Date.parse(query.since) : 0;
  const [at, id = 0] = query.continue?.split("-").map(Number) ?? [];
  let position: Position | undefined = at === undefined ? undefined : { at, id };
  const events: AuditEvent[] = [];
  for (;;) {
    const rows = await readEvents(db, since, position);
    if (rows.length === 0) return { events };
    for (const row of rows) {
      const event: AuditEvent = JSON.parse(row.body);
      if (matches(event, query)) {
        if (events.length === query.limit) return { events, continue: `${position?.at}-${position?.id}` };
        events.push(event);
      }
      position = row;
    }
    await giveWay(flow);
  }
}

function matches({ user, impersonatedUser, annotations, verb, objectRef }: AuditEvent, query: Query): boolean {
  const { resource, subresource, namespace, name } = objectRef ?? {};
  const isProject = resource === "projects" || resource === "projectrequests";
  const among = (wanted: string | undefined, ...values: (string | undefined)[]) => !wanted || values.includes(wanted);
  return (
    among(query.user, user.username, impersonatedUser?.username, annotations?.[SignInAnnotation.username]) &&
    among(query.namespace, isProject ? name : namespace) &&
    among(query.verb, verb) &&
    among(query.resource, resource, `${resource}/${subresource}`)
  );
}
