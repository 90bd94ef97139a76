import { fingerprint } from "#core/support/cache";
import { chunks, groupBy } from "#core/support/collections";
import type { ParsedRoute } from "../router/parsed-route.ts";
import { LENIENT, pathKey } from "../router/paths.ts";
import { keyOf, matches, setVariable } from "./path-rules.ts";

// Routes that share a host often share their pods too. So a request must pass the allowlist of each Route whose path
// a back end could take it for, whichever Route serves it, and over either scheme.

/** The allowlists that the frontend enforces for hosts that several Routes share. */
export interface Guards {
  /** The lines of `GUARD_MAP`: an ID for each path of these hosts, and under `HOST//` one for the whole host. */
  readonly places: string[];
  /** Each allowlist applies to the requests whose path may have one of its IDs. */
  readonly allowlists: { places: string[]; addresses: readonly string[] }[];
}

export const GUARD_MAP = "guards.map";

/** A line of configuration has 64 words at most. */
const ADDRESSES_PER_LINE = 50;

/** The guards for the hosts that have several Routes, at least one with an allowlist. */
export function guardsOf(parsedRoutes: readonly ParsedRoute[]): Guards {
  const places = new Set<string>();
  const allowlists: Guards["allowlists"] = [];
  for (const [host, sharing] of groupBy(parsedRoutes, (parsed) => parsed.host)) {
    if (sharing.length === 1 || !sharing.some(({ options }) => options.allowedAddresses)) continue;
    for (const { path, options } of sharing) {
      const keys = [`${host}/${pathKey(path, LENIENT)}`, `${host}//`];
      for (const key of keys) places.add(`${key} ${fingerprint(key)}`);
      if (options.allowedAddresses)
        allowlists.push({ places: keys.map(fingerprint), addresses: options.allowedAddresses });
    }
  }
  return { places: [...places], allowlists };
}

const IF_GUARDED = "if { var(txn.whole_host) -m found }";
/** A URL parser takes what follows two leading slashes for a host. */
const LEADING_HOST = /^[/\x5c][/\x5c]+[^/\x5c]*/;

function addPathId(key: string, condition: string): string[] {
  const place = `var(txn.host),concat(/,txn.reading),map_beg(${GUARD_MAP},none)`;
  return [setVariable("reading", key), setVariable("places", `${place},concat(-,txn.places)`)].map(
    (rule) => `${rule} ${condition}`,
  );
}

/** Rules that follow `PATH_RULES`, and set `txn.places` to the IDs of all paths that a request may be read as. */
export const PATH_ID_RULES = [
  setVariable("whole_host", `var(txn.host),concat(//),map_str(${GUARD_MAP})`),
  `${setVariable("places", "var(txn.whole_host)")} if { var(txn.ambiguous) -m found }`,
  ...addPathId(keyOf("path", LENIENT), IF_GUARDED),
  ...addPathId(keyOf("var(txn.path)", LENIENT), IF_GUARDED),
  ...addPathId(keyOf("path", [[LEADING_HOST, "/"], ...LENIENT]), `${IF_GUARDED} ${matches("path", LEADING_HOST)}`),
];

/** Rules that send to the backend `refusal` what an allowlist refuses. */
export function guardRules({ allowlists }: Guards, refusal: string): string[] {
  return allowlists.flatMap(({ places, addresses }, at) => [
    ...allowlistAcl(`allowed${at}`, addresses),
    `use_backend ${refusal} if { var(txn.places) -m sub ${places.join(" ")} } !allowed${at}`,
  ]);
}

export function allowlistAcl(name: string, addresses: readonly string[]): string[] {
  if (addresses.length === 0) return [`acl ${name} always_false`];
  return [...chunks(addresses, ADDRESSES_PER_LINE)].map((some) => `acl ${name} src ${some.join(" ")}`);
}
