import { randomUUID } from "node:crypto";
import type { AuditEvent } from "../event.ts";
import { requestInfo } from "../request-info.ts";

/** The event that kube-apiserver prints for a request such as "GET /api/v1/secrets", by default of alice's. */
export function printedEvent(request: string, fields: Partial<AuditEvent> = {}): AuditEvent {
  const [method = "", requestURI = ""] = request.split(" ");
  const now = new Date().toISOString().replace("Z", "000Z");
  return {
    kind: "Event",
    apiVersion: "audit.k8s.io/v1",
    level: "Metadata",
    auditID: randomUUID(),
    stage: "ResponseComplete",
    requestURI,
    user: { username: "alice" },
    requestReceivedTimestamp: now,
    stageTimestamp: now,
    ...requestInfo(method, requestURI),
    ...fields,
  };
}
