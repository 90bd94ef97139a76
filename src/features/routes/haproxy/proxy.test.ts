import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { Agent, request } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { waitFor } from "#core/support/wait";
import { parseRoute } from "../router/parsed-route.ts";
import { DOMAIN, route, slicesOf } from "../testing/objects.ts";
import { NO_HAPROXY, startPod, startRig } from "../testing/rig.ts";
import { RuntimeApi } from "./runtime-api.ts";

const BOTH = { tls: { termination: "edge", insecureEdgeTerminationPolicy: "Allow" } };
/** No spare backend has this time-out, so it takes a reload. */
const unusual = (number) => route("unusual", {}, { timeout: `${100 + number}s` });

function keepAlive(Kind = Agent) {
  const agent = new Kind({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  return agent;
}

describe.skipIf(NO_HAPROXY)("the proxy", () => {
  test("takes new Routes, pods and weights with no reload", async () => {
    const { serve, get, proxy, complaints } = await startRig();
    const [one, two] = [slicesOf("web", await startPod("one")), slicesOf("web", await startPod("two"))];
    const answer = async () => (await get("http://a.apps.test/")).body;
    const a = route("a");
    await serve([]);
    for (const [slices, expected] of [
      [one, "one"],
      [two, "two"],
      [[], "no ready pod"],
      [one, "one"],
    ]) {
      await serve([a], slices);
      for (let count = 0; count < 3; count++) expect(await answer()).toContain(expected);
    }
    const other = slicesOf("other", await startPod("other"));
    await serve([route("a", { to: { name: "web", weight: 0 }, alternateBackends: [{ name: "other" }] })], one, other);
    for (let count = 0; count < 3; count++) expect(await answer()).toBe("other");
    await serve([], one);
    expect(await answer()).toContain("Unknown host");
    expect([proxy.starts, complaints]).toEqual([1, []]);
  });

  test("reloads when its spare backends run out", async () => {
    const { serve, get, proxy } = await startRig();
    const web = slicesOf("web", await startPod("web"));
    const routes = Array.from({ length: 20 }, (_, at) => route(`r${at}`));
    for (const at of routes.keys()) await serve(routes.slice(0, at + 1), web);
    for (const { spec } of routes) expect((await get(`http://${spec.host}/`)).body).toBe("web");
    expect(proxy.starts).toBe(2);
  });

  test("loses no request while it reloads and pods are replaced", async () => {
    const { serve, get, proxy, complaints } = await startRig();
    const steady = route("a", BOTH);
    let pod = await startPod("web");
    await serve([steady], slicesOf("web", pod));
    const outcomes = [];
    let done = false;
    const ways = [
      ["http", false],
      ["https", false],
      ["http", keepAlive()],
      ["https", keepAlive(SecureAgent)],
    ];
    const answered = ways.map(() => 0);
    const clients = ways.map(async ([scheme, agent], client) => {
      for (; !done; answered[client]++)
        outcomes.push(await get(`${scheme}://a.apps.test/`, { agent }).then(({ body }) => body, String));
    });
    for (let round = 0; round < 5; round++) {
      const [old, next] = [pod, await startPod("web")];
      await serve([steady], slicesOf("web", old, next));
      await serve([steady, unusual(round)], slicesOf("web", old, next));
      // As in a rollout, the pod ends before the router hears of it.
      old.kill();
      const count = outcomes.length;
      await waitFor("more requests", () => outcomes.length > count + 10, { intervalMs: 5 });
      await serve([steady, unusual(round)], slicesOf("web", next));
      // The next reload leaves a request under way in a process that learns of no later pod.
      const before = [...answered];
      const haveAllGoneOn = () => answered.every((count, client) => count > before[client]);
      await waitFor("more requests of each client", haveAllGoneOn, { intervalMs: 5 });
      pod = next;
    }
    done = true;
    await Promise.all(clients);
    expect([new Set(outcomes), proxy.starts, complaints]).toEqual([new Set(["web"]), 6, []]);
  });

  test("keeps slow requests, WebSockets and cookies across a reload, and then ends the old process", async () => {
    const { serve, get, ports, folder } = await startRig();
    const pods = [await startPod("one"), await startPod("two")];
    const [a, web] = [route("a"), slicesOf("web", ...pods)];
    await serve([]);
    await serve([a], web);
    const first = await get("http://a.apps.test/");
    const slow = get("http://a.apps.test/wait");
    const upgrade = {
      host: "a.apps.test",
      connection: "upgrade",
      upgrade: "websocket",
      "sec-websocket-key": btoa("sixteen bytes..."),
    };
    const [, socket] = await once(request({ host: "127.0.0.1", port: ports.http, headers: upgrade }).end(), "upgrade");
    await waitFor("the slow request", () => pods.some(({ waiting }) => waiting.length > 0));

    await serve([a, unusual(0)], web);
    const headers = { cookie: first.headers["set-cookie"][0].split(";")[0] };
    for (let count = 0; count < 4; count++)
      expect((await get("http://a.apps.test/", { headers })).body).toBe(first.body);
    socket.write("still here");
    expect(String(await once(socket, "data"))).toBe("still here");
    for (const { release } of pods) release();
    expect((await slow).status).toBe(200);

    socket.destroy();
    await waitFor("the old process to end", async () => !(await readdir(folder)).includes("admin-1.sock"));
  });

  test("sends an idle connection of a replaced process to today's pods", async () => {
    const { serve, get } = await startRig();
    const [a, agent, old] = [route("a"), keepAlive(), slicesOf("web", await startPod("old"))];
    await serve([a], old);
    await get("http://a.apps.test/", { agent });
    await serve([a, unusual(0)], old);
    await serve([a, unusual(0)], slicesOf("web", await startPod("new")));
    const { body, headers } = await get("http://a.apps.test/", { agent });
    expect([body, headers.connection]).toEqual(["new", "close"]);
    expect(JSON.parse(headers.seen).headers).toMatchObject({
      "x-forwarded-for": "127.0.0.1",
      forwarded: 'for=127.0.0.1;host="a.apps.test";proto=http',
    });
  });

  test("names the one Route that HAProxy refuses, and goes on serving", async () => {
    const { serve, get, proxy } = await startRig();
    await serve([route("a")], slicesOf("web", await startPod("web")));
    const parsedRoutes = ["a", "b", "c"].map((name) => parseRoute(route(name), { domain: DOMAIN }));
    parsedRoutes[1] = { ...parsedRoutes[1], certificate: "not a certificate" };
    const refused = await proxy.serve(parsedRoutes.map((parsed) => ({ parsed, servers: [] })));
    expect([...refused]).toEqual([[parsedRoutes[1], expect.stringContaining("HAProxy refuses it")]]);
    expect((await get("http://a.apps.test/")).body).toBe("web");
  });

  test("starts HAProxy again when it has died", async () => {
    const { serve, get, proxy, folder } = await startRig();
    const [routes, web] = [[route("a", BOTH)], slicesOf("web", await startPod("web"))];
    await serve(routes, web);
    const api = await RuntimeApi.open(join(folder, "admin-1.sock"));
    const exit = new Promise((resolve) => {
      proxy.onExit = resolve;
    });
    process.kill(Number((await api.ask("show info")).match(/^Pid: (\d+)/m)[1]), "SIGKILL");
    await exit;
    await serve(routes, web);
    expect((await get("https://a.apps.test/")).body).toBe("web");
  });
});
