import { randomUUID } from "node:crypto";
import type { Route, RouteTarget } from "../route.ts";
import { DEFAULT_WEIGHT } from "../weights.ts";

const GENERATED = "openshift.io/host.generated";

/** The Route to store for one that a client sent. `previous` is undefined for a creation. */
export function withDefaults(sent: Route, previous: Route | undefined, domain: string): Route {
  const { host, subdomain, path, to, alternateBackends, tls, wildcardPolicy } = sent.spec;
  const metadata = { ...sent.metadata };
  const spec: Route["spec"] = {
    ...sent.spec,
    host: host || previous?.spec.host,
    subdomain: subdomain || undefined,
    path: path || undefined,
    to: fullTarget(to),
    alternateBackends: alternateBackends?.length ? alternateBackends.map(fullTarget) : undefined,
    tls: tls && { ...tls, termination: tls.termination || "edge" },
    wildcardPolicy: wildcardPolicy || "None",
  };
  if (!spec.host && !spec.subdomain && spec.wildcardPolicy === "None") {
    spec.host = `${metadata.name?.replaceAll(".", "-")}-${metadata.namespace}.${domain}`;
    metadata.annotations = { ...metadata.annotations, [GENERATED]: "true" };
  }
  return { ...sent, metadata, spec, status: previous?.status ?? {} };
}

function fullTarget({ name, weight = DEFAULT_WEIGHT }: RouteTarget): RouteTarget {
  return { kind: "Service", name, weight };
}

/** A version 7 UUID. A creation time has whole seconds, so it is the UID that tells which of two claims came first. */
export function timeOrderedUid(now: number): string {
  const time = now.toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}
