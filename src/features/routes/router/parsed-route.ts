import { formatKey, keyOf } from "#core/kinds/objects";
import { Failure, messageOf } from "#core/support/errors";
import { HOST_RULE, isHost } from "#runtime/config/router";
import { type Route, targetsOf } from "../route.ts";
import { DEFAULT_WEIGHT } from "../weights.ts";
import { type RouteOptions, readOptions } from "./annotations.ts";
import { servingBundle, trustBundle } from "./certificates.ts";
import { EXACT, normalise, pathKey, readPath } from "./paths.ts";

/** A Route whose every value has been parsed. HAProxy's configuration is made from these, never from a Route. */
export interface ParsedRoute {
  /** The Route's namespace and name. */
  readonly key: string;
  readonly host: string;
  /** Normalised and percent-encoded, with no slash at its end. */
  readonly path: string;
  /** Equal for all spellings of the path. */
  readonly pathKey: string;
  readonly termination: "none" | "edge" | "passthrough" | "reencrypt";
  readonly plainHttp: "serve" | "redirect" | "refuse";
  /** The Services, each by its namespace and name. */
  readonly services: readonly { key: string; weight: number }[];
  readonly targetPort?: string | number;
  readonly options: RouteOptions;
  /** PEM text, with the chain and the key. */
  readonly certificate?: string;
  /** What the pods' certificates are verified by, and whether they must also name their Service. */
  readonly destination?: { ca: string; namesService: boolean };
}

/** What the router supplies where a Route leaves it out. */
export interface RouteDefaults {
  /** The router's domain, for Routes that have only a subdomain. */
  readonly domain: string;
  /** PEM text, for reencrypt Routes that have no destinationCACertificate. */
  readonly serviceCa?: string;
}

const PLAIN_HTTP = { Allow: "serve", Redirect: "redirect", None: "refuse" } as const;

export function hostOf({ spec }: Route, domain: string): string {
  return spec.host || (spec.subdomain ? `${spec.subdomain}.${domain}` : "");
}

/** Parses a Route, or throws a `Failure` that says why it cannot be served. It trusts no check of the API's. */
export function parseRoute(route: Route, { domain, serviceCa }: RouteDefaults): ParsedRoute {
  const { tls, port, path } = route.spec;
  const { namespace = "" } = keyOf(route);
  const host = hostOf(route, domain);
  if (!isHost(host)) throw new Failure(`the host ${HOST_RULE}`);
  const termination = tls ? tls.termination || "edge" : "none";
  const hasCertificate = termination !== "passthrough" && (tls?.certificate || tls?.key);
  return {
    key: formatKey(keyOf(route)),
    host,
    ...parseRoutePath(path),
    termination,
    plainHttp: tls ? PLAIN_HTTP[tls.insecureEdgeTerminationPolicy || "None"] : "serve",
    services: targetsOf(route).map(({ name, weight = DEFAULT_WEIGHT }) => {
      if (!isHost(`${name}.${namespace}`))
        throw new Failure(`${JSON.stringify(name.slice(0, 80))} cannot name a Service`);
      return { key: formatKey({ namespace, name }), weight };
    }),
    targetPort: port?.targetPort,
    options: readOptions(route.metadata?.annotations),
    certificate: hasCertificate ? servingBundle(tls) : undefined,
    destination: termination === "reencrypt" ? destinationOf(tls?.destinationCACertificate, serviceCa) : undefined,
  };
}

export function parseRoutePath(text: string | undefined): Pick<ParsedRoute, "path" | "pathKey"> {
  try {
    // A path is matched by whole segments, so a slash at its end says nothing. The root is "".
    const path = normalise(readPath(text || "/")).replace(/\/$/, "");
    return { path, pathKey: pathKey(path, EXACT) };
  } catch (error) {
    throw new Failure(`the path ${messageOf(error)}`);
  }
}

function destinationOf(own: string | undefined, serviceCa: string | undefined): ParsedRoute["destination"] {
  if (own) return { ca: trustBundle("destinationCACertificate", own), namesService: false };
  if (serviceCa) return { ca: serviceCa, namesService: true };
  throw new Failure("reencrypt needs a destinationCACertificate, since this router has no --service-ca");
}
