import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { PROJECT_LABEL } from "#core/images/projects";
import { RoleBindings } from "#core/kinds/kubernetes";
import { Cluster } from "#core/kube/cluster";
import { untilAborted } from "#core/support/wait";
import { systemCall } from "#runtime/api/resource";
import { EVERYTHING } from "#runtime/api/selectors";
import { clusterNamespaces } from "./cluster-namespaces.ts";
import { watchProjects } from "./project-watch.ts";

const SHOP = { metadata: { name: "shop", labels: { [PROJECT_LABEL]: "true" } } };

/** A cluster with one project, which everyone may see once `isBound` says so. */
function clusterWith(isBound) {
  const end = new AbortController();
  onTestFinished(() => end.abort());
  const bindingWatches = [];
  const metadata = { resourceVersion: "1" };
  const kube = {
    list: async () => ({ items: [SHOP], metadata }),
    request: async () => ({ metadata }),
    pages: () => [{ items: [], metadata }],
    async *watch(type, { signal }) {
      if (type !== RoleBindings) return await untilAborted(signal);
      const events = new PassThrough({ objectMode: true, signal });
      bindingWatches.push(events);
      yield* events;
    },
  };
  const namespaces = clusterNamespaces(new Cluster(kube, console, end.signal), async () => undefined);
  const authority = { allows: async () => isBound() };
  const call = { ...systemCall(), signal: end.signal };
  const firstEvent = async () =>
    (await watchProjects(authority, namespaces, call, { selector: EVERYTHING }).next()).value;
  return { firstEvent, bindingWatches };
}

test("in a cluster, a watch tells of a project that was opened to its user just as it began", async () => {
  let asked = 0;
  const { firstEvent } = clusterWith(() => asked++ > 0);
  expect(await firstEvent()).toMatchObject({ type: "ADDED", object: { metadata: { name: "shop" } } });
});

test("all watches of projects learn of a role binding from one watch of the cluster", async () => {
  let [asked, isBound] = [0, false];
  const { firstEvent, bindingWatches } = clusterWith(() => ++asked && isBound);
  const events = Promise.all(Array.from({ length: 5 }, firstEvent));
  // Each asks when it starts, and again shortly after.
  await expect.poll(() => asked, { timeout: 20_000 }).toBeGreaterThanOrEqual(10);
  expect(bindingWatches).toHaveLength(1);
  isBound = true;
  bindingWatches[0].write({ type: "ADDED", object: { metadata: { namespace: "shop", name: "view" } } });
  expect((await events).map(({ type }) => type)).toEqual(Array(5).fill("ADDED"));
});
