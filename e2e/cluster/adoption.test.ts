import { expect, test, vi } from "vitest";
import { listRepositories } from "#core/images/repositories";
import { Namespaces } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { outputOf } from "#core/support/subprocess";
import { adoptStoredNamespaces } from "#features/projects/adoption";
import { FORMER_NAME } from "#features/projects/hand-over";
import { objectsIn } from "#features/projects/move";
import { copyOf } from "#features/projects/namespace-copies";
import { Templates } from "#features/templates/schema";
import { adoptStoredGrants } from "#features/users/adoption";
import { grant } from "#features/users/client";
import { namespaceTable } from "#runtime/api/namespaces";
import { openStore, recallStorage } from "#runtime/config/storage";
import { TestServer } from "#server/testing/test-server";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { logIn } from "../support/user.ts";
import { pushWebImage } from "../support/web-app.ts";

test.skipIf(NO_CLUSTER)(
  "a store's projects become namespaces, but never someone else's",
  async ({ onTestFinished }) => {
    const [free, taken, reused] = ["free", "taken", "reused"].map(uniqueName);
    const alone = await TestServer.start();
    onTestFinished(() => alone.destroy());
    for (const project of [
      await alone.newProject(free),
      await alone.newProject(taken),
      await alone.newProject(reused),
      "default",
    ]) {
      await alone.push(`${project}/app`, project);
      await alone.kube.create(Templates, { metadata: { namespace: project, name: "private" }, objects: [] });
      await grant(alone.kube, { kind: "Group", name: `system:serviceaccounts:${taken}`, role: "view", project });
    }
    const store = await openStore(alone.data, await recallStorage(alone.data));
    onTestFinished(() => store.close());
    // As a backup has a project that the cluster has deleted since.
    const { metadata } = await alone.kube.get(Namespaces, { name: reused });
    await store.write((tx) => namespaceTable.put(tx, copyOf({ metadata })));
    await expect
      .poll(() => Date.now() - Date.parse(metadata.creationTimestamp), { timeout: 5000 })
      .toBeGreaterThan(2000);

    const [kube, log] = [await site.kube(), { warn: vi.fn() }];
    for (const name of [taken, reused]) await kube.create(Namespaces, { metadata: { name } });
    const adopt = () => adoptStoredNamespaces({ store, kube, log, inLocalCluster: false, aliases: [] });
    await Promise.all([adopt(), adopt()]);
    await adopt();
    const { items: renamed } = await kube.list(Namespaces, { labelSelector: FORMER_NAME });
    const nameOf = Object.fromEntries(renamed.map((one) => [one.metadata.labels[FORMER_NAME], keyOf(one).name]));
    onTestFinished(() =>
      site.oc("delete", "namespaces", "--wait=false", free, taken, reused, ...Object.values(nameOf)),
    );

    expect(renamed.map(({ metadata }) => metadata.labels[FORMER_NAME])).toEqual(["default", reused, taken]);
    for (const name of [free, ...Object.values(nameOf)]) {
      const { uid } = (await kube.get(Namespaces, { name })).metadata;
      expect(await listRepositories(store.db, uid)).toMatchObject([{ project: name, stream: "app" }]);
      expect((await objectsIn(store.db, name)).map(({ kind }) => kind).sort()).toEqual(["ImageStream", "Template"]);
    }
    for (const name of Object.keys(nameOf)) expect(await objectsIn(store.db, name)).toEqual([]);
    expect(log.warn).toHaveBeenCalledWith(expect.stringContaining(`${taken} is now ${nameOf[taken]}`));

    const cluster = { grant: vi.fn() };
    await adoptStoredGrants({ store, findNamespace: (name) => kube.find(Namespaces, { name }), log }, cluster);
    expect(
      cluster.grant.mock.calls
        .flat()
        .map(({ project, name }) => `${project} ${name}`)
        .sort(),
    ).toEqual([`${free} admin`, `${free} system:serviceaccounts:${nameOf[taken]}`]);
  },
);

test.skipIf(NO_CLUSTER)("the steps that berth up gives hand a renamed project over", async ({ onTestFinished }) => {
  const [owner, former, name] = [await logIn(site, "owner"), uniqueName("former"), uniqueName("adopted")];
  await Promise.all([owner.oc("new-project", former), site.oc("new-project", name, "--skip-config-write")]);
  onTestFinished(() => site.oc("delete", "projects", "--wait=false", former, name));
  await site.oc("label", "namespace", name, `${FORMER_NAME}=${former}`);
  const digest = await pushWebImage(site, `${name}/web`, "private");

  const advice = async () => (await site.run("berth", ["up"])).stderr.split("\n").filter((line) => line.includes(name));
  const [notice, ...steps] = await advice();
  expect(notice).toContain(`${former} is now ${name}`);
  const script = ['eval "$1"', ...steps].join("\n").replace("USER", owner.name);
  await outputOf("sh", ["-ec", script, "sh", await site.berth("env")], { env: { HOME: site.scratch } });
  for (const project of [former, name])
    expect(await owner.oc("get", "-n", project, "istag/web:latest", "-o", "jsonpath={.image.metadata.name}")).toBe(
      digest,
    );
  expect(await advice()).toEqual([]);
});
