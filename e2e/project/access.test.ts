import { readFile } from "node:fs/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { KubeClient } from "#core/kube/client";
import { Projects } from "#features/projects/schemas";
import { removeUser } from "#features/users/client";
import type { Access } from "#runtime/config/access";
import { TestServer } from "#server/testing/test-server";
import { apiProbes, type ProbeList, pathProbes, probesIn } from "../access/probes.ts";
import { type AccessFixture, createFixture, sendProbes } from "../access/send-probes.ts";
import { FORWARDED } from "../access/table.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { pushWebImage } from "../support/web-app.ts";

// Every role against every route. A new route needs a row in e2e/access/table.ts.

async function check(
  { probes, withoutRow }: ProbeList,
  fixture: AccessFixture,
  server: string,
  ca: string | undefined,
) {
  expect.soft(withoutRow, "routes with no row in e2e/access/table.ts").toEqual([]);
  expect(probes.length).toBeGreaterThan(20);
  expect(await sendProbes(probes, fixture, server, ca)).toEqual([]);
}

describe("with no cluster", () => {
  let server: TestServer;
  let fixture: AccessFixture;
  beforeAll(async () => {
    server = await TestServer.start();
    fixture = await createFixture(server.kube, server.token, (stream) => server.push(stream, "web"));
    return () => server.destroy();
  });

  test("the API", async () => {
    const { probes, withoutRow } = await apiProbes(server.kube);
    // Here it tells everyone that there are no deployments and no builds.
    const meaningful = probes.filter(({ path }) => !/\/(deployment|build)prunes/.test(path));
    await check({ probes: meaningful, withoutRow }, fixture, server.url, server.ca);
  });
  test("the other paths", async () => check(await pathProbes(server.kube), fixture, server.url, server.ca));
});

describe.skipIf(NO_CLUSTER)("in a cluster", () => {
  let access: Access;
  let ca: string;
  let berth: KubeClient;
  let fixture: AccessFixture;
  beforeAll(async () => {
    [access, ca] = await Promise.all([site.access(), readFile(site.caFile, "utf8")]);
    berth = new KubeClient({ server: access.url, ca, token: access.token });
    fixture = await createFixture(await site.kube(), access.token, (stream) =>
      pushWebImage(site, stream, uniqueName("text")),
    );
    fixture.tokens.set("deployer", await site.oc("create", "token", "deployer", "-n", fixture.project));
    return async () => {
      for (const name of [fixture.project, fixture.otherProject]) await berth.delete(Projects, { name });
      for (const user of fixture.users) await removeUser(berth, user);
    };
  });

  test("the API, through the API server", async () =>
    check(await apiProbes(berth, { inCluster: true }), fixture, access.apiServer, access.apiCa));
  test("the API, at Berth's own port", async () =>
    check(await apiProbes(berth, { inCluster: true }), fixture, access.url, ca));
  test("the other paths", async () => check(await pathProbes(berth), fixture, access.url, ca));
  test("what the front door passes on", async () =>
    expect(await sendProbes(probesIn(FORWARDED), fixture, access.url, ca)).toEqual([]));
});
