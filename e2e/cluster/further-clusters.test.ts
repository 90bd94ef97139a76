import { expect, onTestFinished, test } from "vitest";
import { image } from "#core/images/testing/content";
import { formatKubeconfig } from "#core/kube/kubeconfig";
import { Team } from "#features/retention/testing/team";
import { freePort } from "#operations/cluster/testing/free-port";
import { NO_CLUSTER } from "../support/machine.ts";
import { ServerProcess } from "../support/server-process.ts";
import { shared } from "../support/shared.ts";
import { Site, uniqueName } from "../support/site.ts";
import { podSpec, scaledToZero } from "../support/workloads.ts";

const CENTRAL = "central.example.test";

/** A server with no cluster of its own, whose images the cluster of this kubeconfig pulls. */
async function serve(site, kubeconfig) {
  const config = { registry: { aliases: [CENTRAL] }, clusters: [{ name: "east", kubeconfig }] };
  const server = await ServerProcess.start(site.data, ["--config", await site.file("c.yaml", JSON.stringify(config))]);
  onTestFinished(() => server.stop());
  const clients = { kube: await site.kube(), registry: await site.registryClient(), data: site.data };
  return { server, team: new Team(clients, "default") };
}

test.skipIf(NO_CLUSTER)("a further cluster holds what it uses, and stops the prune while it is away", async () => {
  const site = await Site.create();
  onTestFinished(() => site.destroy());
  const first = await serve(site, shared.data.path("kubeconfig"));
  const [used, unused, current] = ["used", "unused", "current"].map((name) => image([name]));
  for (const one of [used, unused, current]) await first.team.push(one, "latest");

  const name = uniqueName("east");
  const workload = scaledToZero("Deployment", name, podSpec(`${CENTRAL}/default/app@${used.digest}`));
  await shared.must("kubectl", ["apply", "-n", "default", "-f", "-"], { input: JSON.stringify(workload) });
  onTestFinished(() => shared.kubectl("delete", "-n", "default", "deployment", name));

  expect(await first.team.collect()).toEqual([unused.digest]);
  expect(await first.team.pull(used)).toBe(used.digest);
  expect(await site.berth("holds")).toContain(`Deployment default/${name} in cluster east`);
  const { holds } = JSON.parse(await site.berth("holds", "-o", "json"));
  expect(holds.map(({ holder }) => holder)).toContainEqual({
    cluster: "east",
    kind: "Deployment",
    namespace: "default",
    name,
  });

  await first.server.stop();
  const away = await site.file("away", formatKubeconfig({ server: `https://127.0.0.1:${await freePort()}` }));
  const { team } = await serve(site, away);
  await team.push(image(["newer"]), "latest");
  await expect(team.prune()).rejects.toThrow("cluster east: cannot see the cluster");
  expect(await team.isLive(current)).toBe(true);
});
