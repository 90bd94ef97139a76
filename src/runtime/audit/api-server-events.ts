import { join } from "node:path";
import { unlessThrows } from "#core/support/errors";
import { ANONYMOUS_USER } from "#runtime/auth/authority";
import { RBAC, SERVER_USER } from "#runtime/auth/roles";
import { type AuditEvent, CALLER_EXTRA } from "./event.ts";
import { isAudited, type Share } from "./policy.ts";
import { redact } from "./redact.ts";

// The local cluster's API server prints its events. The supervisor redacts them into files, where they wait for Berth.

export function spoolPath(logsFolder: string, share: Share): string {
  return join(logsFolder, `audit-${share}.jsonl`);
}

/** What is to be recorded of a line that kube-apiserver has printed, if anything. A line that is no event is dropped. */
export function readApiServerEvent(line: string): AuditEvent | undefined {
  return unlessThrows(() => {
    const event = underRealUser(JSON.parse(line));
    return event && isAudited(event) ? redact(event) : undefined;
  });
}

function underRealUser(event: AuditEvent): AuditEvent | undefined {
  const { user, impersonatedUser, objectRef } = event;
  if (!user.username) return { ...event, user: { username: ANONYMOUS_USER.name, groups: ANONYMOUS_USER.groups } };
  if (user.username !== SERVER_USER || !impersonatedUser) return event;
  const [caller, actingAs] = impersonatedUser.extra?.[CALLER_EXTRA] ?? [];
  // Berth writes roles and bindings for a request to one of its own kinds, and that request is recorded.
  if (!caller && objectRef?.apiGroup === RBAC) return undefined;
  if (caller && actingAs) return { ...event, user: { username: caller } };
  return { ...event, user: impersonatedUser, impersonatedUser: undefined };
}
