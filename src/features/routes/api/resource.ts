import { keyOf } from "#core/kinds/objects";
import { refuseInvalid } from "#runtime/api/errors";
import type { Call, Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { type Route, Routes } from "../route.ts";
import { ignoredAnnotations } from "../router/annotations.ts";
import { COLUMNS } from "./columns.ts";
import { timeOrderedUid, withDefaults } from "./defaults.ts";
import { redactKeys } from "./private-keys.ts";
import { routeSchema } from "./schema.ts";
import { customHostNeed, problemsOf } from "./validate.ts";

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
