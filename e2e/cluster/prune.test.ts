import { describe, expect, onTestFinished, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { image } from "#core/images/testing/content";
import { ConfigMaps, Events, LimitRanges, Namespaces, ReplicationControllers } from "#core/kinds/kubernetes";
import { waitFor } from "#core/support/wait";
import { digestsIn, Team } from "#features/retention/testing/team";
import { ImageStreams } from "#services/streams/schemas";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { newProject } from "../support/web-app.ts";

const LONG_WAIT = { timeoutMs: 120_000, intervalMs: 250 };

async function newTeam() {
  const project = await newProject(site, "prune");
  const [kube, registry] = [await site.kube(), await site.registryClient()];
  onTestFinished(async () => void (await site.oc("delete", "project", project, "--wait=false")));
  return new Team({ kube, registry }, project);
}

async function eventsOf({ server, project }, reason) {
  const { items } = await server.kube.list(Events, { namespace: project, fieldSelector: `reason=${reason}` });
  return items.map(({ type, message }) => `${type}: ${message}`);
}

/** A service account with the stock role and no other. */
async function prunerToken({ project }) {
  await site.oc("create", "serviceaccount", "pruner", "-n", project);
  await site.oc(
    "create",
    "clusterrolebinding",
    project,
    "--clusterrole=system:image-pruner",
    `--serviceaccount=${project}:pruner`,
  );
  onTestFinished(async () => void (await site.oc("delete", "clusterrolebinding", project)));
  return site.oc("create", "token", "pruner", "-n", project);
}

/** `oc` crashes if a stream goes between its read and its write, as those of an earlier file's projects might. */
async function awaitStreamsOfDeletedProjects({ server: { kube } }) {
  const areGone = async () => {
    const [streams, namespaces] = await Promise.all([kube.list(ImageStreams), kube.list(Namespaces)]);
    const staying = namespaces.items.filter(({ metadata }) => !metadata.deletionTimestamp);
    return streams.items.every((stream) => staying.some(({ metadata }) => metadata.name === stream.metadata.namespace));
  };
  await waitFor("the streams of deleted projects to go", areGone, LONG_WAIT);
}

async function asPrunerOfAll(team) {
  const [token] = await Promise.all([prunerToken(team), awaitStreamsOfDeletedProjects(team)]);
  return [`--token=${token}`];
}

describe.skipIf(NO_CLUSTER)("pruning in a cluster", () => {
  test.each([
    // This one prunes the whole cluster, since only then does oc delete Images and blobs.
    ["system:image-pruner", asPrunerOfAll],
    ["an administrator, in one project", async (team) => ["-n", team.project]],
  ])("oc adm prune images as %s exits 0, and what is held waits for its hold to end", async (_, flagsFor) => {
    const team = await newTeam();
    const { project, server } = team;
    const [held, unused, current] = ["held", "unused", "current"].map((text) => image([project, `${project} ${text}`]));
    for (const one of [held, unused, current]) await team.push(one, "v1");
    const holder = { namespace: project, name: "unseen-by-oc" };
    const data = { image: `${INTERNAL_REGISTRY}/${team.repository}@${held.digest}` };
    await server.kube.create(ConfigMaps, { metadata: holder, data });

    const policy = ["--keep-younger-than=0s", "--keep-tag-revisions=1", "--confirm"];
    const where = [`--registry-url=https://${await site.registry()}`, `--certificate-authority=${site.caFile}`];
    const outcome = await site.run("oc", ["adm", "prune", "images", ...policy, ...where, ...(await flagsFor(team))]);
    expect(outcome).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/error|failed/i) });

    expect(await eventsOf(team, "PruneDeferred")).toEqual([expect.stringContaining(held.digest)]);
    expect(digestsIn((await team.emptyTrash()).pruned)).toEqual([unused.digest]);
    expect([await team.pull(held), await team.pull("v1"), await team.pull(unused)]).toEqual([
      held.digest,
      current.digest,
      undefined,
    ]);

    await server.kube.delete(ConfigMaps, holder);
    // Any refresh of the holds finds that a hold of the sweep has ended.
    await team.emptyTrash({ confirm: false });
    await waitFor("the deferred prune", async () => !(await team.isLive(held)), LONG_WAIT);
    expect(await team.pull(held)).toBe(held.digest);
    const restored = await waitFor("an Event", async () => (await eventsOf(team, "RestoredOnPull"))[0], LONG_WAIT);
    expect(restored).toMatch(/^Warning: The pruned image/);
  });

  test("a pruner may not force a deletion, restore, or delete revisions", async () => {
    const team = await newTeam();
    const { digest } = await team.push(image([team.project]), "v1");
    const token = await prunerToken(team);
    const commands = [
      ["images", "delete", digest, "--force"],
      ["restore", `${team.repository}:v1`],
      ["prune", "deployments", "--confirm"],
    ];
    for (const outcome of await Promise.all(commands.map((args) => site.run("berth", [...args, "--token", token]))))
      expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining("forbidden") });
    expect(await team.pull("v1")).toBe(digest);
  });

  test("--prune-over-size-limit goes by the project's LimitRange, whatever the age", async () => {
    const team = await newTeam();
    const limits = [{ type: "openshift.io/Image", max: { storage: "1Ki" } }];
    const [large, small, tagged] = [team.project.repeat(100), team.project, team.project.repeat(101)].map((text) =>
      image([text]),
    );
    for (const one of [large, small, tagged]) await team.push(one, "v1");
    await team.server.kube.create(LimitRanges, {
      metadata: { namespace: team.project, name: "images" },
      spec: { limits },
    });
    const report = await site.berth(
      "prune",
      "images",
      "-n",
      team.project,
      "--prune-over-size-limit",
      "--confirm",
      "-o",
      "json",
    );
    expect(digestsIn(JSON.parse(report).pruned)).toEqual([large.digest]);
  });

  test("berth prune deployments deletes old revisions, which frees their images", async () => {
    const team = await newTeam();
    const { project, server } = team;
    const [old, recent] = [await team.push(image([`${project} old`])), await team.push(image([`${project} recent`]))];
    for (const [name, { digest }, phase] of [
      ["gone-1", old, "Complete"],
      ["gone-2", recent, "Running"],
    ]) {
      const annotations = { "openshift.io/deployment-config.name": "gone", "openshift.io/deployment.phase": phase };
      const containers = [{ name: "app", image: `${INTERNAL_REGISTRY}/${team.repository}@${digest}` }];
      const spec = { replicas: 0, template: { metadata: { labels: { name } }, spec: { containers } } };
      await server.kube.create(ReplicationControllers, { metadata: { namespace: project, name, annotations }, spec });
    }
    const prune = async (...flags) => {
      const args = ["prune", "deployments", "-n", project, "--keep-younger-than=0s", "-o", "json", ...flags];
      return JSON.parse(await site.berth(...args)).pruned.map(({ name }) => name);
    };
    expect(await Promise.all([prune("--confirm"), prune("--orphans")])).toEqual([[], ["gone-1"]]);
    expect(await team.collect()).toEqual([]);
    expect(await prune("--orphans", "--confirm")).toEqual(["gone-1"]);
    expect(await team.collect()).toEqual([old.digest]);
    expect(await team.pull(recent)).toBe(recent.digest);
  });
});
