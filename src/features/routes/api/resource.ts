import { keyOf } from "#core/kinds/objects";
import { sum } from "#core/support/collections";
import { refuseInvalid } from "#runtime/api/errors";
import type { Call, Column, Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { admittedCondition, type Route, Routes, targetsOf } from "../route.ts";
import { ignoredAnnotations } from "../router/annotations.ts";
import { timeOrderedUid, withDefaults } from "./defaults.ts";
import { redactKeys } from "./private-keys.ts";
import { routeSchema } from "./schema.ts";
import { customHostNeed, problemsOf } from "./validate.ts";

const COLUMNS: Column<Route>[] = [
  { name: "Host/Port", cell: hostCell },
  { name: "Path", cell: ({ spec }) => spec.path ?? "" },
  { name: "Services", cell: servicesCell },
  { name: "Port", cell: ({ spec }) => String(spec.port?.targetPort ?? "<all>") },
  {
    name: "Termination",
    cell: ({ spec: { tls } }) => [tls?.termination, tls?.insecureEdgeTerminationPolicy].filter(Boolean).join("/"),
  },
  { name: "Wildcard", cell: ({ spec }) => spec.wildcardPolicy ?? "" },
];

/** The host, or the reason if every router refused. */
function hostCell({ spec, status }: Route): string {
  const verdicts = status?.ingress ?? [];
  const admitted = verdicts.find((ingress) => admittedCondition(ingress)?.status === "True");
  return admitted?.host ?? admittedCondition(verdicts[0])?.reason ?? spec.host ?? "";
}

function servicesCell(route: Route): string {
  const targets = targetsOf(route);
  const total = sum(targets.map(({ weight = 0 }) => weight));
  if (targets.length === 1 && total > 0) return route.spec.to.name;
  return targets.map(({ name, weight = 0 }) => `${name}(${total && Math.floor((weight * 100) / total)}%)`).join(",");
}

/** The one resource of `route.openshift.io`. Hosts are generated under `domain`. */
export function routeResource(context: Context, domain: string): Resource<Route> {
  async function prepare(sent: Route, previous: Route | undefined, call: Call): Promise<Route> {
    const route = withDefaults(sent, previous, domain);
    const { namespace, name } = keyOf(route);
    const problems = problemsOf(route, previous);
    const need = customHostNeed(sent, previous);
    if (need) {
      const { verb, ...problem } = need;
      const action = { verb, group: Routes.group, resource: Routes.plural, subresource: "custom-host", namespace };
      if (!(await context.authority.allows(call.user, action))) problems.push(problem);
    }
    refuseInvalid(Routes, name, problems);
    for (const key of ignoredAnnotations(route.metadata?.annotations)) call.warn(`Berth's router ignores ${key}`);
    return previous ? route : { ...route, metadata: { ...route.metadata, uid: timeOrderedUid(context.store.now()) } };
  }

  const routes = new StoredObjects(Routes, context, { prepare });
  const kind = { type: Routes, schema: routeSchema };
  return {
    ...kind,
    categories: ["all"],
    columns: COLUMNS,
    selectableFields: ["spec.host", "spec.path", "spec.to.name"],
    storage: routes,
    redact: (call, found) => redactKeys(context.authority, call, found),
    subresources: { status: { ...kind, storage: routes.statusStorage() } },
  };
}
