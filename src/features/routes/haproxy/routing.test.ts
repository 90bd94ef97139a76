import { Agent } from "node:http";
import { describe, expect, test } from "vitest";
import { issue, route, slicesOf } from "../testing/objects.ts";
import { NO_HAPROXY, startPod, startRig } from "../testing/rig.ts";

const seen = ({ headers }) => JSON.parse(headers.seen);
const EDGE = { termination: "edge" };

describe.skipIf(NO_HAPROXY)("HAProxy", () => {
  // The first `serve` writes the configuration; after it, the same Routes go through the runtime API if they can.
  describe.each(["from its configuration", "once it runs"])("given Routes %s", (when) => {
    async function rigWith(routes, ...slices) {
      const rig = await startRig();
      if (when === "once it runs") await rig.serve([]);
      await rig.serve(routes, ...slices);
      expect(rig.complaints).toEqual([]);
      return rig;
    }

    test("finds a host whatever its case and port, and says which page stands in for a pod", async () => {
      const routes = [route("a"), route("idle", { to: { name: "none" } })];
      const { get, ports } = await rigWith(routes, slicesOf("web", await startPod("web")));
      for (const host of ["a.apps.test", `A.Apps.Test:${ports.http}`, "a.apps.test."]) {
        expect((await get("http://a.apps.test/x?y", { headers: { host } })).body).toBe("web");
      }
      for (const [url, text] of [
        ["http://b.apps.test/", "Unknown host"],
        ["http://a.apps.test.example/", "Unknown host"],
        ["https://b.apps.test/", "Unknown host"],
        ["https://a.apps.test/", "No Route matches"],
        ["http://idle.apps.test/", "no ready pod"],
      ]) {
        expect(await get(url), url).toMatchObject({ status: 503, body: expect.stringContaining(text) });
      }
    });

    test("refuses, serves or redirects plain HTTP for an edge Route", async () => {
      const routes = ["None", "Allow", "Redirect"].map((policy) =>
        route(policy.toLowerCase(), { tls: { ...EDGE, insecureEdgeTerminationPolicy: policy } }),
      );
      const { get, ports } = await rigWith(routes, slicesOf("web", await startPod("web")));
      for (const name of ["none", "allow", "redirect"])
        expect((await get(`https://${name}.apps.test/`)).body).toBe("web");
      expect((await get("http://none.apps.test/")).status).toBe(503);
      expect((await get("http://allow.apps.test/")).body).toBe("web");
      expect(await get(`http://redirect.apps.test:${ports.http}/a?b=c`)).toMatchObject({
        status: 302,
        headers: { location: `https://redirect.apps.test:${ports.https}/a?b=c` },
      });
      expect((await get("http://redirect.apps.test/a?b")).headers.location).toBe("https://redirect.apps.test/a?b");
    });

    test("keeps its connections to a pod open", async () => {
      const { get } = await rigWith([route("a")], slicesOf("web", await startPod("web")));
      const agent = new Agent({ keepAlive: true });
      const ports = new Set();
      for (let count = 0; count < 10; count++) ports.add(seen(await get("http://a.apps.test/", { agent })).from);
      agent.destroy();
      expect(ports.size).toBeLessThan(5);
    });

    test("passes TLS through to a pod", async () => {
      const own = await issue("a.apps.test");
      const routes = [route("a", { tls: { termination: "passthrough" } })];
      const { get } = await rigWith(routes, slicesOf("web", await startPod("web", own)));
      expect((await get("https://a.apps.test/", { ca: own.ca })).body).toBe("web");
    });

    test("shares requests by weight, and keeps a client with a cookie on its pod", async () => {
      const routes = [
        route("a", { to: { name: "blue", weight: 1 }, alternateBackends: [{ name: "green", weight: 3 }] }),
      ];
      const blue = slicesOf("blue", await startPod("blue1"), await startPod("blue2"));
      const { get } = await rigWith(routes, blue, slicesOf("green", await startPod("green")));
      const pages = [];
      for (let count = 0; count < 80; count++) pages.push(await get("http://a.apps.test/"));
      expect(Math.abs(pages.filter(({ body }) => body === "green").length - 60)).toBeLessThanOrEqual(3);

      for (const pod of ["blue1", "blue2", "green"]) {
        const [setCookie] = pages.find(({ body }) => body === pod).headers["set-cookie"];
        expect(setCookie).toMatch(/^berth-route=\w+; path=\/; HttpOnly$/);
        const headers = { cookie: setCookie.split(";")[0] };
        for (let count = 0; count < 5; count++) expect((await get("http://a.apps.test/", { headers })).body).toBe(pod);
      }
    });
  });

  test("takes the longest path, by whole segments", async () => {
    const { serve, get } = await startRig();
    const paths = { root: undefined, api: "/api", v2: "/api/v2/", odd: "/a b;c'é$(x)" };
    const routes = Object.entries(paths).map(([name, path]) => route(name, { host: "a.test", path, to: { name } }));
    const slices = await Promise.all(Object.keys(paths).map(async (name) => slicesOf(name, await startPod(name))));
    await serve(routes, ...slices);
    const answers = {
      "/": "root",
      "/apiary": "root",
      "/api": "api",
      "/api?x": "api",
      "/api/v2/x": "v2",
      [paths.odd]: "odd",
    };
    for (const [path, pod] of Object.entries(answers)) expect((await get(`http://a.test${path}`)).body, path).toBe(pod);
    expect((await get("http://a.test/x", { headers: { host: "a.test/api" } })).body).toBe("root");

    await serve(routes.slice(1, 3), ...slices);
    for (const path of ["/", paths.odd]) expect((await get(`http://a.test${path}`)).body).toContain("No Route matches");
  });

  test("tells the pod how the request came", async () => {
    const { serve, get, ports } = await startRig();
    const tls = { ...EDGE, insecureEdgeTerminationPolicy: "Allow" };
    await serve([route("a", { tls })], slicesOf("web", await startPod("web")));
    for (const [scheme, port] of Object.entries(ports)) {
      const headers = { "x-forwarded-for": "192.0.2.1", "x-forwarded-proto": "gopher" };
      expect(seen(await get(`${scheme}://a.apps.test:${port}/`, { headers })).headers).toMatchObject({
        "x-forwarded-for": "192.0.2.1, 127.0.0.1",
        "x-forwarded-host": `a.apps.test:${port}`,
        "x-forwarded-port": String(port),
        "x-forwarded-proto": scheme,
        forwarded: `for=127.0.0.1;host="a.apps.test:${port}";proto=${scheme}`,
      });
    }
  });

  test("serves a Route's certificate for its own host only", async () => {
    const { serve, get } = await startRig();
    const own = await issue("a.apps.test", "b.apps.test");
    const tls = { ...EDGE, certificate: own.cert.replaceAll("\n", "\r\n"), key: own.key, caCertificate: own.ca };
    await serve([route("a", { tls }), route("b", { tls: EDGE })], slicesOf("web", await startPod("web")));
    expect((await get("https://a.apps.test/", { ca: own.ca })).body).toBe("web");
    expect((await get("https://b.apps.test/")).body).toBe("web");
  });

  test("encrypts again, to pods that it can verify", async () => {
    const [own, other] = await Promise.all([issue("web.shop.svc"), issue("web.shop.svc")]);
    const { serve, get, complaints } = await startRig(own.ca);
    const to = (name, destinationCACertificate, service = "web") =>
      route(name, { to: { name: service }, tls: { termination: "reencrypt", destinationCACertificate } });
    const routes = [to("given", own.ca), to("service"), to("wrong-ca", other.ca), to("wrong-name", undefined, "db")];
    const pod = await startPod("web", own);
    await serve(routes);
    await serve(routes, slicesOf("web", pod), slicesOf("db", pod));
    const pages = await Promise.all(routes.map(({ spec }) => get(`https://${spec.host}/`)));
    expect(pages.map(({ status }) => status)).toEqual([200, 200, 503, 503]);
    expect(complaints).toEqual([]);
  });

  test("rewrites paths, and keeps the target as text", async () => {
    const { serve, get } = await startRig();
    const cases = [
      ["/foo", "/", { "/foo": "/", "/foo/": "/", "/foo/bar?q=1": "/bar?q=1" }],
      ["/foo", "/bar", { "/foo": "/bar", "/foo/": "/bar/", "/foo/baz/": "/bar/baz/" }],
      ["/foo/", "/bar/", { "/foo/": "/bar/", "/foo/baz": "/bar/baz" }],
      [undefined, "/%[src] $HOME\\1'\"", { "/x": "/%[src]%20$HOME%5C1'%22/x" }],
    ];
    const routes = cases.map(([path, target], at) => route(`r${at}`, { path }, { "rewrite-target": target }));
    await serve(routes, slicesOf("web", await startPod("web")));
    for (const [at, [, , paths]] of cases.entries()) {
      for (const [sent, got] of Object.entries(paths)) {
        expect(seen(await get(`http://r${at}.apps.test${sent}`)).url, `${at} ${sent}`).toBe(got);
      }
    }
  });

  test("lets in only the allowed addresses", async () => {
    const { serve, get } = await startRig();
    const own = await issue("through.apps.test");
    const many = Array.from({ length: 200 }, (_, at) => `192.0.2.${at}`).join(" ");
    const allowed = { ip_whitelist: `${many} 127.0.0.2/31 ::1` };
    const through = { to: { name: "tls" }, tls: { termination: "passthrough" } };
    await serve(
      [route("plain", {}, allowed), route("edge", { tls: EDGE }, allowed), route("through", through, allowed)],
      slicesOf("web", await startPod("web")),
      slicesOf("tls", await startPod("web", own)),
    );
    const from = { localAddress: "127.0.0.3" };
    for (const url of ["http://plain.apps.test/", "https://edge.apps.test/"]) {
      expect((await get(url, from)).body).toBe("web");
      expect((await get(url, { headers: { "x-forwarded-for": "127.0.0.3" } })).status).toBe(403);
    }
    expect((await get("https://through.apps.test/", { ...from, ca: own.ca })).body).toBe("web");
    await expect(get("https://through.apps.test/", { ca: own.ca })).rejects.toMatchObject({ code: "ECONNRESET" });
  });

  test("follows the annotations for time-out, balance, cookies and HSTS", async () => {
    const { serve, get } = await startRig();
    const cookie = { "router.openshift.io/cookie_name": "mine", "router.openshift.io/cookie-same-site": "Strict" };
    const routes = [
      route("hasty", {}, { timeout: "100ms" }),
      route("secure", { tls: EDGE }, { ...cookie, hsts_header: "max-age=60; preload" }),
      ...["source", "random", "leastconn"].map((balance) => route(balance, {}, { balance, disable_cookies: "true" })),
    ];
    await serve(routes);
    await serve(routes, slicesOf("web", await startPod("one"), await startPod("two")));
    expect(await get("http://hasty.apps.test/wait")).toMatchObject({
      status: 504,
      body: expect.stringContaining("time-out"),
    });
    expect((await get("https://secure.apps.test/")).headers).toMatchObject({
      "strict-transport-security": "max-age=60;preload",
      "set-cookie": [expect.stringMatching(/^mine=\w+; path=\/; HttpOnly; Secure; SameSite=Strict$/)],
    });
    for (const [balance, pods] of Object.entries({ source: 1, random: 2, leastconn: 2 })) {
      const pages = await Promise.all(Array.from({ length: 50 }, () => get(`http://${balance}.apps.test/`)));
      expect(new Set(pages.map(({ body }) => body)).size, balance).toBe(pods);
      expect(pages[0].headers["set-cookie"]).toBeUndefined();
    }
  });
});
