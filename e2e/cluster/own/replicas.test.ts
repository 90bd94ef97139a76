import { readFile } from "node:fs/promises";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { NO_POSTGRES } from "#core/store/testing/test-postgres";
import { NO_S3 } from "#core/store/testing/test-s3";
import { mapConcurrently } from "#core/support/concurrency";
import { waitFor } from "#core/support/wait";
import { SERVER } from "#operations/platform/manifests";
import { awaitApis } from "#operations/platform/verify";
import { WebProject } from "../../support/deployment-config.ts";
import { NO_CLUSTER } from "../../support/machine.ts";
import { Deployment } from "../../support/replicas/deployment.ts";
import { Load } from "../../support/replicas/load.ts";

const CANNOT_RUN = NO_CLUSTER || NO_POSTGRES || NO_S3;

describe.skipIf(CANNOT_RUN)("three replicas under pushes, pulls, rollouts and prunes", () => {
  let deployment: Deployment;
  let web: WebProject;
  let load: Load;

  beforeAll(async () => {
    deployment = await Deployment.create();
    await deployment.start(3);
    await deployment.leader();
    await waitFor("the cluster to find the replicas", () => deployment.site.oc("get", "projects"));
    await awaitApis(await deployment.site.kube(), SERVER, {});
    web = await WebProject.create(deployment.site, "faults");
    const imageChangeParams = { automatic: true, containerNames: ["web"], from: { name: "web:latest" } };
    await web.apply(web.manifest({ triggers: [{ type: "ImageChange", imageChangeParams }] }));
    load = new Load(deployment, web);
  });

  afterEach(() => expect(load.violations).toEqual([]));

  afterAll(async () => {
    await load?.stop();
    await deployment?.destroy();
  });

  test("replicas that start empty are one server to a client", async () => {
    const ca = await readFile(deployment.site.caFile, "utf8");
    expect(deployment.replicas.map(({ process }) => process.connection.ca)).toEqual([ca, ca, ca]);
    await load.flows();
  });

  test("a follower is killed", async () => {
    const leader = await deployment.leader();
    await deployment.kill([...deployment.serving].find((replica) => replica !== leader));
    await Promise.all([load.flows(), deployment.add()]);
  });

  test("the leader is killed", async () => {
    await deployment.kill(await deployment.leader());
    await Promise.all([deployment.leader().then(() => load.flows()), deployment.add()]);
  });

  test("the leader stands still until it is replaced, and then goes on", async () => {
    const frozen = await deployment.leader();
    await deployment.freeze(frozen, () => deployment.leader());
    expect(await deployment.leader()).not.toBe(frozen);
    await load.flows();
  });

  test("PostgreSQL crashes and restarts", async () => {
    await deployment.postgres.stop("crash");
    await load.fails("push", "pull", "move");
    for (const { client } of deployment.serving) {
      expect([(await client.send("GET", "/livez")).status, (await client.send("GET", "/readyz")).status]).toEqual([
        200, 503,
      ]);
    }
    await deployment.postgres.resume();
    await deployment.leader();
    await load.flows();
  });

  test("S3 stands still, and then goes on", async () => {
    deployment.s3.pause();
    await load.fails("push", "pull").finally(() => deployment.s3.resume());
    await load.flows();
  });

  test("nothing acknowledged is lost, and nothing held is unpullable", async () => {
    await load.stop();
    expect(load.freedBytes).toBeGreaterThan(0);
    const serving = [...deployment.serving];
    const pulled = await mapConcurrently(load.promised, 4, ({ repository, reference }) =>
      serving[reference.length % serving.length].client.pull(repository, reference),
    );
    expect(pulled).toEqual(load.promised.map(({ digest }) => digest));
    expect(await web.events("RolloutFailed")).toEqual([]);

    const { site, postgres, replicas } = deployment;
    for (const command of ["fsck", "check"])
      expect(JSON.parse(await site.berth(command, "-o", "json"))).toMatchObject({ ok: true, problems: [] });
    expect(replicas.flatMap(({ process }) => process.log).join()).not.toContain(postgres.password);
  });
});
