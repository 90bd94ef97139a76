import type { User } from "#runtime/auth/authority";

/** A user, as Kubernetes' audit events name one. */
export interface UserInfo {
  username: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

/** What a request is about. The core group has no `apiGroup`. */
export interface ObjectRef {
  resource: string;
  namespace?: string;
  name?: string;
  apiGroup?: string;
  apiVersion?: string;
  subresource?: string;
}

/** An Event of audit.k8s.io/v1 at the level Metadata, which has no bodies. */
export interface AuditEvent {
  kind: "Event";
  apiVersion: "audit.k8s.io/v1";
  level: "Metadata";
  auditID: string;
  stage: "ResponseStarted" | "ResponseComplete" | "Panic";
  requestURI: string;
  verb: string;
  user: UserInfo;
  impersonatedUser?: UserInfo;
  sourceIPs?: string[];
  userAgent?: string;
  objectRef?: ObjectRef;
  responseStatus?: { metadata: object; code: number; reason?: string };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
  annotations?: Record<string, string>;
}

/** The annotations of a sign-in. The first two are those of OpenShift's OAuth server. */
export const SignInAnnotation = {
  decision: "authentication.openshift.io/decision",
  username: "authentication.openshift.io/username",
  method: "berth.dev/sign-in-method",
};

/** The extra that names the real caller of a request that Berth forwards, and then whom they act as, if anyone. */
export const CALLER_EXTRA = "berth.dev/caller";

/** The user to impersonate in a forwarded request, so that the API server's event says who really made it. */
export function withCaller(user: User): User {
  const names = user.impersonator ? [user.impersonator.name, user.name] : [user.name];
  return { ...user, extra: { ...user.extra, [CALLER_EXTRA]: names } };
}
