import { keyOf, LAST_APPLIED } from "#core/kinds/objects";
import { chunks } from "#core/support/collections";
import { isJsonObject, parseJson, sameJson, stringifyJson } from "#core/support/json";
import type { Call } from "#runtime/api/resource";
import type { Authority } from "#runtime/auth/authority";
import { type Route, Routes } from "../route.ts";

/** A private key in PEM form, up to its END line or else the end of the text. */
const PEM_KEY = /-----BEGIN [^-]{0,40}PRIVATE KEY-----.*?(?:-----END [^-]{0,40}PRIVATE KEY-----|$)/gs;

const CHECKS_AT_ONCE = 16;
const WRITE_RIGHTS = [{ verb: "patch" }, { verb: "update" }];
/** Whoever may write a Route's status counts as a router. */
const ROUTER_RIGHTS = WRITE_RIGHTS.map((right) => ({ ...right, subresource: "status" }));

/** Hides a Route's private key from all but routers and those who may change the Route. */
export async function redactKeys(authority: Authority, { user, namespace }: Call, routes: Route[]): Promise<Route[]> {
  async function mayAny(rights: { verb: string }[], where: { namespace?: string; name?: string }): Promise<boolean> {
    for (const right of rights) {
      if (await authority.allows(user, { group: Routes.group, resource: Routes.plural, ...right, ...where }))
        return true;
    }
    return false;
  }
  async function redact(route: Route): Promise<Route> {
    const hidden = withoutKey(route);
    return sameJson(hidden, route) || (await mayAny(WRITE_RIGHTS, keyOf(route))) ? route : hidden;
  }
  if (routes.every((route) => sameJson(withoutKey(route), route))) return routes;
  if (await mayAny([...ROUTER_RIGHTS, ...WRITE_RIGHTS], { namespace })) return routes;

  const shown: Route[] = [];
  for (const some of chunks(routes, CHECKS_AT_ONCE)) shown.push(...(await Promise.all(some.map(redact))));
  return shown;
}

/** Tools keep copies of a Route in its annotations, and a key may come bundled with a certificate. */
function withoutKey(route: Route): Route {
  const { metadata, spec } = route;
  const annotations = metadata?.annotations && mapTexts(metadata.annotations, annotationWithoutKey);
  return {
    ...route,
    metadata: { ...metadata, annotations },
    spec: { ...spec, tls: spec.tls && tlsWithoutKey(spec.tls) },
  };
}

function tlsWithoutKey<T extends object>(tls: T): T {
  return mapTexts({ ...tls, key: undefined }, (text) => text.replace(PEM_KEY, ""));
}

function annotationWithoutKey(text: string, name: string): string | undefined {
  try {
    const copy = parseJson<Partial<Route> | null>(text);
    const tls = copy?.spec?.tls;
    if (isJsonObject(tls) && !sameJson(tls, tlsWithoutKey(tls))) {
      return `${stringifyJson({ ...copy, spec: { ...copy?.spec, tls: tlsWithoutKey(tls) } }).replace(PEM_KEY, "")}\n`;
    }
  } catch {
    if (name === LAST_APPLIED) return undefined;
  }
  return text.replace(PEM_KEY, "");
}

function mapTexts<T extends object>(fields: T, change: (text: string, name: string) => string | undefined): T {
  const entries = Object.entries(fields).map(([name, value]) => [
    name,
    typeof value === "string" ? change(value, name) : value,
  ]);
  return Object.fromEntries(entries);
}
