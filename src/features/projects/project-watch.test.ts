import { expect, onTestFinished, test } from "vitest";
import { PROJECT_LABEL } from "#core/images/projects";
import type { Cluster } from "#core/kube/cluster";
import { untilAborted } from "#core/support/wait";
import { systemCall } from "#runtime/api/resource";
import { EVERYTHING } from "#runtime/api/selectors";
import type { Authority } from "#runtime/auth/authority";
import { clusterNamespaces } from "./cluster-namespaces.ts";
import { watchProjects } from "./project-watch.ts";

test("in a cluster, a watch tells of a project that was opened to its user just as it began", async () => {
  const shop = { metadata: { name: "shop", labels: { [PROJECT_LABEL]: "true" } } };
  let isBound = false;
  const kube = {
    list: async () => ({ items: [shop], metadata: { resourceVersion: "1" } }),
    // The binding is older than the version from which bindings are watched.
    async request() {
      isBound = true;
      return { metadata: { resourceVersion: "2" } };
    },
    async *watch(_type: unknown, { signal }: { signal: AbortSignal }) {
      yield* (await untilAborted(signal)) ?? [];
    },
  };
  const authority: Authority = { authenticate: async () => undefined, allows: async () => isBound };
  const namespaces = clusterNamespaces({ kube } as unknown as Cluster, async () => undefined);
  const end = new AbortController();
  onTestFinished(() => end.abort());

  const call = { ...systemCall(), signal: end.signal };
  const { value } = await watchProjects(authority, namespaces, call, { selector: EVERYTHING }).next();
  expect(value).toMatchObject({ type: "ADDED", object: { metadata: { name: "shop" } } });
});
