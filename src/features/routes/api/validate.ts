import type { FieldProblem } from "#runtime/api/errors";
import { HOST_RULE, isHost } from "#runtime/config/router";
import type { Route } from "../route.ts";

const CERTIFICATE_FIELDS = ["certificate", "key", "caCertificate", "destinationCACertificate"] as const;
const UNSUPPORTED = "Berth does not support it";

/** What is wrong with a Route that has its defaults. Certificates and annotations are for each router to judge. */
export function problemsOf({ spec }: Route, previous: Route | undefined): FieldProblem[] {
  const { host, subdomain, path, tls, wildcardPolicy } = spec;
  const passthrough = tls?.termination === "passthrough";
  const rules: [broken: unknown, field: string, message: string][] = [
    [host && !isHost(host), "host", `"${host?.slice(0, 300)}" ${HOST_RULE}`],
    [subdomain && !isHost(subdomain), "subdomain", HOST_RULE],
    [wildcardPolicy === "Subdomain" && !host, "host", "is required with the wildcard policy Subdomain"],
    [previous && previous.spec.wildcardPolicy !== wildcardPolicy, "wildcardPolicy", "field is immutable"],
    [path && !path.startsWith("/"), "path", "must begin with /"],
    [path && passthrough, "path", "passthrough termination does not support paths"],
    [
      passthrough && tls.insecureEdgeTerminationPolicy === "Allow",
      "tls.insecureEdgeTerminationPolicy",
      "must be None or Redirect with passthrough termination",
    ],
    [
      tls?.termination === "edge" && tls.destinationCACertificate,
      "tls.destinationCACertificate",
      "edge termination does not support destination certificates",
    ],
    [tls?.externalCertificate, "tls.externalCertificate", `${UNSUPPORTED}; set certificate and key`],
    [spec.httpHeaders, "httpHeaders", UNSUPPORTED],
  ];
  for (const field of CERTIFICATE_FIELDS) {
    rules.push([passthrough && tls[field], `tls.${field}`, "passthrough termination does not support certificates"]);
  }
  return rules.filter(([broken]) => broken).map(([, field, message]) => ({ field: `spec.${field}`, message }));
}

/** The verb on `routes/custom-host` that a write needs, if any, and the problem if the writer lacks it. */
export function customHostNeed(
  { spec }: Route,
  previous: Route | undefined,
): (FieldProblem & { verb: "create" | "update" }) | undefined {
  const need = (verb: "create" | "update", field: string, what: string) => ({
    verb,
    field: `spec.${field}`,
    message: `you do not have permission to ${what}, which takes "${verb}" on routes/custom-host`,
  });
  if (!previous && spec.host) return need("create", "host", "set the host of a Route");
  if (!previous && spec.subdomain) return need("create", "subdomain", "set the subdomain of a Route");
  // An old Route with a new host would take it from a younger one.
  if (spec.host && spec.host !== previous?.spec.host) return need("update", "host", "change the host of a Route");
  if (previous && (spec.subdomain || undefined) !== previous.spec.subdomain) {
    return need("update", "subdomain", "change the subdomain of a Route");
  }
  const changed = CERTIFICATE_FIELDS.find(
    (field) => spec.tls?.[field] && spec.tls[field] !== previous?.spec.tls?.[field],
  );
  return changed && need("create", `tls.${changed}`, "set the certificates of a Route");
}
