import { readFile } from "node:fs/promises";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { NO_POSTGRES } from "#core/store/testing/test-postgres";
import { NO_S3 } from "#core/store/testing/test-s3";
import { mapConcurrently } from "#core/support/concurrency";
import { waitFor } from "#core/support/wait";
import { SERVER } from "#operations/platform/manifests";
import { awaitApis } from "#operations/platform/verify";
import { NO_CLUSTER } from "../../support/machine.ts";
import { Load } from "../../support/replicas/load.ts";
import { ReplicatedServer } from "../../support/replicas/replicated-server.ts";
import { WebProject } from "../../support/web-project.ts";

const CANNOT_RUN = NO_CLUSTER || NO_POSTGRES || NO_S3;

describe.skipIf(CANNOT_RUN)("three replicas under pushes, pulls, rollouts and prunes", () => {
  let server: ReplicatedServer;
  let web: WebProject;
  let load: Load;

  beforeAll(async () => {
    server = await ReplicatedServer.create();
    await server.start(3);
    await server.leader();
    await waitFor("the cluster to find the replicas", () => server.site.oc("get", "projects"));
    await awaitApis(await server.site.kube(), SERVER, {});
    web = await WebProject.create(server.site, "faults");
    const imageChangeParams = { automatic: true, containerNames: ["web"], from: { name: "web:latest" } };
    await web.apply(web.manifest({ triggers: [{ type: "ImageChange", imageChangeParams }] }));
    load = new Load(server, web);
  });

  afterEach(() => expect(load.violations).toEqual([]));

  afterAll(async () => {
    await load?.stop();
    await server?.destroy();
  });

  test("replicas that start empty are one server to a client", async () => {
    const ca = await readFile(server.site.caFile, "utf8");
    expect(server.replicas.map(({ process }) => process.connection.ca)).toEqual([ca, ca, ca]);
    await load.awaitSuccess();
  });

  test("a follower is killed", async () => {
    const leader = await server.leader();
    await server.kill([...server.serving].find((replica) => replica !== leader));
    await Promise.all([load.awaitSuccess(), server.add()]);
  });

  test("the leader is killed", async () => {
    await server.kill(await server.leader());
    await Promise.all([server.leader().then(() => load.awaitSuccess()), server.add()]);
  });

  test("the leader stands still until it is replaced, and then goes on", async () => {
    const frozen = await server.leader();
    await server.freeze(frozen, () => server.leader());
    expect(await server.leader()).not.toBe(frozen);
    await load.awaitSuccess();
  });

  test("PostgreSQL crashes and restarts", async () => {
    await server.postgres.stop("crash");
    await load.awaitFailure("push", "pull", "move");
    for (const { client } of server.serving) {
      expect([(await client.send("GET", "/livez")).status, (await client.send("GET", "/readyz")).status]).toEqual([
        200, 503,
      ]);
    }
    await server.postgres.resume();
    await server.leader();
    await load.awaitSuccess();
  });

  test("S3 stands still, and then goes on", async () => {
    server.s3.pause();
    await load.awaitFailure("push", "pull").finally(() => server.s3.resume());
    await load.awaitSuccess();
  });

  test("nothing acknowledged is lost, and nothing held is unpullable", async () => {
    await load.stop();
    expect(load.freedBytes).toBeGreaterThan(0);
    const serving = [...server.serving];
    const pulled = await mapConcurrently(load.acknowledged, 4, ({ repository, reference }) =>
      serving[reference.length % serving.length].client.pull(repository, reference),
    );
    expect(pulled).toEqual(load.acknowledged.map(({ digest }) => digest));
    expect(await web.events("RolloutFailed")).toEqual([]);

    const { site, postgres, replicas } = server;
    for (const command of ["fsck", "check"])
      expect(JSON.parse(await site.berth(command, "-o", "json"))).toMatchObject({ ok: true, problems: [] });
    expect(replicas.flatMap(({ process }) => process.log).join()).not.toContain(postgres.password);
  });
});
