import { createHash } from "node:crypto";
import { hostAndPort } from "#core/support/address";
import { fingerprint } from "#core/support/cache";
import type { Server } from "../router/endpoints.ts";
import type { Site } from "../router/site.ts";
import { type Guards, guardsOf } from "./guards.ts";
import { COMMON_PROFILES, type Profile, profileOf } from "./profile.ts";

/** An admitted Route with its ready pods. */
export interface Served {
  readonly site: Site;
  readonly servers: readonly Server[];
}

export interface Backend {
  readonly name: string;
  readonly profile: Profile;
  /** Those that take requests. */
  readonly servers: readonly Server[];
  /** The names of all that HAProxy has, the disabled ones too. */
  readonly known: ReadonlySet<string>;
}

export const MAP_FILES = ["http.map", "https.map", "passthrough.map"] as const;
export type Maps = Record<(typeof MAP_FILES)[number], Map<string, string>>;

/** What one HAProxy process has in memory. */
export interface Layout {
  /** By the key of the Route that each serves. */
  readonly backends: ReadonlyMap<string, Backend>;
  /** Empty backends, so that a new Route needs no reload. */
  readonly spares: readonly Backend[];
  readonly maps: Maps;
  readonly guards: Guards;
  /** By host. */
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

/** The layout that a new process starts with. */
export function freshLayout(served: readonly Served[]): Layout {
  let count = 0;
  const backend = (profile: Profile, servers: readonly Server[]): Backend => ({
    name: `route${++count}`,
    profile,
    servers,
    known: new Set(servers.map(serverName)),
  });
  const backends = new Map(served.map(({ site, servers }) => [site.key, backend(profileOf(site), servers)]));
  // Reloads take longer as Routes grow in number, so they are made rarer in proportion.
  const length = 16 + Math.floor(served.length / 20);
  const spares = COMMON_PROFILES.flatMap((profile) => Array.from({ length }, () => backend(profile, [])));
  const [maps, guards] = [mapsOf(served, backends), guardsOf(served.map(({ site }) => site))];
  return { backends, spares, maps, guards, certificates: certificatesOf(served), retired: 0 };
}

/** A request is looked up as its host and the key of its path. The longest key that it begins with wins. */
export function mapsOf(served: readonly Served[], backends: Layout["backends"]): Maps {
  const [http, https, passthrough] = [new Map<string, string>(), new Map<string, string>(), new Map<string, string>()];
  for (const { site } of served) {
    const [root, prefix] = [`${site.host}/`, `${site.host}/${site.pathKey}`];
    const backend = backends.get(site.key)?.name ?? BuiltIn.noMatch;
    if (!http.has(root)) http.set(root, BuiltIn.noMatch);
    if (!https.has(root)) https.set(root, BuiltIn.noMatch);
    if (site.plainHttp !== "refuse") http.set(prefix, site.plainHttp === "serve" ? backend : BuiltIn.redirect);
    if (site.termination === "passthrough") passthrough.set(site.host, backend);
    else if (site.termination !== "none") https.set(prefix, backend);
  }
  return { "http.map": http, "https.map": https, "passthrough.map": passthrough };
}

/** A host has one certificate: that of its oldest Route with any, which comes first. */
export function certificatesOf(served: readonly Served[]): Map<string, string> {
  const certificates = new Map<string, string>();
  for (const { site } of served) {
    if (site.certificate && !certificates.has(site.host)) certificates.set(site.host, site.certificate);
  }
  return certificates;
}

export function pemFile(content: string): string {
  return `${fingerprint(content)}.pem`;
}

export function serverName({ service, address, port }: Server): string {
  return `${service.replace("/", "_")}_${address}_${port}`;
}

/** HAProxy's own defaults. Some versions leave them out for a server added at run time, and then reuse no connection. */
const POOL = "pool-max-conn -1 pool-purge-delay 5s";

/** What follows a server's name, in the configuration and in the runtime API alike. `taken` gains its id. */
export function serverSettings(server: Server, profile: Profile, taken = new Set<number>()): string {
  const { service, address, port, weight } = server;
  // Hashes of clients' addresses lead to ids, so a pod's id must be the same in every process.
  let id = 1 + (createHash("sha256").update(serverName(server)).digest().readUInt32BE() >>> 12);
  while (taken.has(id)) id++;
  taken.add(id);
  const name = profile.destination?.namesService ? ` verifyhost ${service.split("/").reverse().join(".")}.svc` : "";
  return `${hostAndPort(address, port)} id ${id} weight ${weight} ${POOL}${tlsSettings(profile)}${name}`;
}

export function tlsSettings({ destination }: Profile): string {
  return destination ? ` ssl verify required ca-file ${pemFile(destination.ca)}` : "";
}
