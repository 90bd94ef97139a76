import { createHash } from "node:crypto";
import { hostAndPort } from "#core/support/address";
import { fingerprint } from "#core/support/cache";
import type { BackendServer } from "../router/endpoints.ts";
import type { ParsedRoute } from "../router/parsed-route.ts";
import { type Guards, guardsOf } from "./guards.ts";
import { type BackendProfile, COMMON_PROFILES, profileOf } from "./profile.ts";

/** An admitted Route with its ready pods. */
export interface ServedRoute {
  readonly parsed: ParsedRoute;
  readonly servers: readonly BackendServer[];
}

/** An HAProxy backend: that of one Route, or an empty spare. */
export interface Backend {
  readonly name: string;
  readonly profile: BackendProfile;
  /** The servers that take requests. */
  readonly servers: readonly BackendServer[];
  /** The names of all its servers in HAProxy, the disabled ones too. */
  readonly known: ReadonlySet<string>;
}

export const MAP_FILES = ["http.map", "https.map", "passthrough.map"] as const;
export type Maps = Record<(typeof MAP_FILES)[number], Map<string, string>>;

/** What one HAProxy process has in memory. */
export interface ProxyState {
  /** The backends in use, by the key of their Route. */
  readonly backends: ReadonlyMap<string, Backend>;
  /** Empty backends, so that a new Route needs no reload. */
  readonly spares: readonly Backend[];
  readonly maps: Maps;
  readonly guards: Guards;
  /** The serving certificates, by host. */
  readonly certificates: ReadonlyMap<string, string>;
  /** How many servers have been disabled. Only a reload frees them. */
  readonly retired: number;
}

/** The backends that answer by themselves. */
export const BuiltIn = {
  unknownHost: "unknown_host",
  noMatch: "no_match",
  forbidden: "forbidden",
  redirect: "to_https",
} as const;

/** The state that a new process starts with. */
export function initialState(served: readonly ServedRoute[]): ProxyState {
  let count = 0;
  const backend = (profile: BackendProfile, servers: readonly BackendServer[]): Backend => ({
    name: `route${++count}`,
    profile,
    servers,
    known: new Set(servers.map(serverName)),
  });
  const backends = new Map(served.map(({ parsed, servers }) => [parsed.key, backend(profileOf(parsed), servers)]));
  // Reloads take longer as Routes grow in number, so they are made rarer in proportion.
  const length = 16 + Math.floor(served.length / 20);
  const spares = COMMON_PROFILES.flatMap((profile) => Array.from({ length }, () => backend(profile, [])));
  const [maps, guards] = [mapsOf(served, backends), guardsOf(served.map(({ parsed }) => parsed))];
  return { backends, spares, maps, guards, certificates: certificatesOf(served), retired: 0 };
}

/** A request is looked up as its host and the key of its path. The longest key that it begins with wins. */
export function mapsOf(served: readonly ServedRoute[], backends: ProxyState["backends"]): Maps {
  const [http, https, passthrough] = [new Map<string, string>(), new Map<string, string>(), new Map<string, string>()];
  for (const { parsed } of served) {
    const [root, prefix] = [`${parsed.host}/`, `${parsed.host}/${parsed.pathKey}`];
    const backend = backends.get(parsed.key)?.name ?? BuiltIn.noMatch;
    if (!http.has(root)) http.set(root, BuiltIn.noMatch);
    if (!https.has(root)) https.set(root, BuiltIn.noMatch);
    if (parsed.plainHttp !== "refuse") http.set(prefix, parsed.plainHttp === "serve" ? backend : BuiltIn.redirect);
    if (parsed.termination === "passthrough") passthrough.set(parsed.host, backend);
    else if (parsed.termination !== "none") https.set(prefix, backend);
  }
  return { "http.map": http, "https.map": https, "passthrough.map": passthrough };
}

/** A host has one certificate: that of its oldest Route with any, which comes first. */
export function certificatesOf(served: readonly ServedRoute[]): Map<string, string> {
  const certificates = new Map<string, string>();
  for (const { parsed } of served) {
    if (parsed.certificate && !certificates.has(parsed.host)) certificates.set(parsed.host, parsed.certificate);
  }
  return certificates;
}

export function pemFile(content: string): string {
  return `${fingerprint(content)}.pem`;
}

export function serverName({ service, address, port }: BackendServer): string {
  return `${service.replace("/", "_")}_${address}_${port}`;
}

/** HAProxy's own defaults. Some versions leave them out for a server added at run time, and then reuse no connection. */
const POOL = "pool-max-conn -1 pool-purge-delay 5s";

/** What follows a server's name, in the configuration and in the runtime API alike. `taken` gains its id. */
export function serverSettings(server: BackendServer, profile: BackendProfile, taken = new Set<number>()): string {
  const { service, address, port, weight } = server;
  // Hashes of clients' addresses lead to ids, so a pod's id must be the same in every process.
  let id = 1 + (createHash("sha256").update(serverName(server)).digest().readUInt32BE() >>> 12);
  while (taken.has(id)) id++;
  taken.add(id);
  const name = profile.destination?.namesService ? ` verifyhost ${service.split("/").reverse().join(".")}.svc` : "";
  return `${hostAndPort(address, port)} id ${id} weight ${weight} ${POOL}${tlsSettings(profile)}${name}`;
}

export function tlsSettings({ destination }: BackendProfile): string {
  return destination ? ` ssl verify required ca-file ${pemFile(destination.ca)}` : "";
}
