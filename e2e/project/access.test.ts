import { readFile } from "node:fs/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { KubeClient } from "#core/kube/client";
import { Projects } from "#features/projects/schemas";
import { removeUser } from "#features/users/client";
import type { Access } from "#runtime/config/access";
import { TestServer } from "#server/testing/test-server";
import { type Survey, surveyApi, surveyPaths } from "../access/probes.ts";
import { assemble, type Cast, tryAll } from "../access/trial.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { pushWebImage } from "../support/web-app.ts";

// Every role against every route. A new route needs a row in e2e/access/table.ts.

async function check({ probes, withoutRow }: Survey, cast: Cast, server: string, ca: string | undefined) {
  expect.soft(withoutRow, "routes with no row in e2e/access/table.ts").toEqual([]);
  expect(probes.length).toBeGreaterThan(20);
  expect(await tryAll(probes, cast, server, ca)).toEqual([]);
}

describe("with no cluster", () => {
  let server: TestServer;
  let cast: Cast;
  beforeAll(async () => {
    server = await TestServer.start();
    cast = await assemble(server.kube, server.token, (stream) => server.push(stream, "web"));
    return () => server.destroy();
  });

  test("the API", async () => {
    const { probes, withoutRow } = await surveyApi(server.kube);
    // Here it tells everyone that there are no deployments and no builds.
    const meaningful = probes.filter(({ path }) => !/\/(deployment|build)prunes/.test(path));
    await check({ probes: meaningful, withoutRow }, cast, server.url, server.ca);
  });
  test("the other paths", async () => check(await surveyPaths(server.kube), cast, server.url, server.ca));
});

describe.skipIf(NO_CLUSTER)("in a cluster", () => {
  let access: Access;
  let ca: string;
  let berth: KubeClient;
  let cast: Cast;
  beforeAll(async () => {
    [access, ca] = await Promise.all([site.access(), readFile(site.caFile, "utf8")]);
    berth = new KubeClient({ server: access.url, ca, token: access.token });
    cast = await assemble(await site.kube(), access.token, (stream) => pushWebImage(site, stream, uniqueName("text")));
    cast.tokens.set("deployer", await site.oc("create", "token", "deployer", "-n", cast.project));
    return async () => {
      for (const name of [cast.project, cast.otherProject]) await berth.delete(Projects, { name });
      for (const user of cast.users) await removeUser(berth, user);
    };
  });

  test("the API, through the API server", async () =>
    check(await surveyApi(berth), cast, access.apiServer, access.apiCa));
  test("the API, at Berth's own port", async () => check(await surveyApi(berth), cast, access.url, ca));
  test("the other paths", async () => check(await surveyPaths(berth), cast, access.url, ca));
});
