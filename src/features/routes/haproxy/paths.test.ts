import { posix } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { route, slicesOf } from "../testing/objects.ts";
import { NO_HAPROXY, startPod, startRig } from "../testing/rig.ts";

const host = "a.apps.test";
const BOTH = { termination: "edge", insecureEdgeTerminationPolicy: "Allow" };
const ONLY_INSIDERS = { ip_allowlist: "127.0.0.3" };
const INSIDER = { localAddress: "127.0.0.3" };

const at = (name, path, annotations = {}, more = {}) =>
  route(name, { host, path, to: { name }, tls: BOTH, ...more }, annotations);

/** Each Route gets a pod of its name. `send` gives the pod and the target that it saw, or else the status. */
async function serving(...routes) {
  const rig = await startRig();
  const names = routes.map(({ metadata }) => metadata.name);
  const slices = await Promise.all(names.map(async (name) => slicesOf(name, await startPod(name))));
  await rig.serve(routes, ...slices);
  expect(rig.complaints).toEqual([]);
  async function send(path, options = {}, scheme = "http") {
    const { status, body, headers } = await rig.get(`${scheme}://${host}/`, { path, ...options });
    return status === 200 ? `${body} ${JSON.parse(headers.seen).url}` : status;
  }
  return { send, serve: (others) => rig.serve(others, ...slices) };
}

const SAME_PATH = [
  ...["/admin", "/admin/x?y", "/./admin", "//admin", "/%61dmin", "/%61%64%6D%69%6e/", "/x/../admin", "/../../admin"],
  ...["/x/%2e%2E/admin", "/%2e/admin", "/.//x/y/..//.././%61dmin/.", "/admin/x/..", "/admin/100%", "/admin/%00"],
  `http://${host}/./admin`,
  `${"/".repeat(14_000)}admin`,
  `${"/.".repeat(7000)}/admin`,
  `${"/x/..".repeat(2800)}/admin`,
];
const SAME_FOR_SOME_BACK_END = [
  ...["/ADMIN", "/%41dmin", "/admin;x=1", "/;x/admin", "/;a%2fb/admin", "/admin%3bx", "/x/..;/admin", "/x;/../ADMIN"],
  ...["/%2fadmin", "/admin%2Fx", "/x%2f..%2fadmin", "/x;%2f..%2fadmin", "/\\admin", "/admin%5cx", "/x\\..\\admin"],
  ...["/admin.", "/admin%20", "/admin%00.js", "/admin%3f", "/%2561dmin", "/x/%252e%252e/admin", "/%u0061dmin"],
  ...["/admin/../x", "/admin/%2e%2e/x", "/x/../admin//../y", "/x/../Admin", "//x/admin", "/\\x/admin"],
  `/admin${".".repeat(14_000)}`,
];
const OTHER_PATHS = [
  ...["/", "/administrator", "/admin.css", "/x/admin", "/x?/../admin", "/a%20b+c", "/100%", "/caf%C3%A9", "/%ff%00"],
  ...["/@scope%2Fname", "/a//b", "//a", "/a;jsessionid=1", "/.well-known/x", "/a..b/...", "/x/../y", "/./y", "/A%2eB"],
  `/${"%".repeat(14_000)}`,
];

describe.skipIf(NO_HAPROXY)("a request's path", () => {
  test("passes an allowlist in no spelling, and reaches the pod as it was sent", async () => {
    const { send } = await serving(at("open", undefined), at("admin", "/admin", ONLY_INSIDERS));
    for (const [paths, pod] of [
      [SAME_PATH, "admin"],
      [SAME_FOR_SOME_BACK_END, "open"],
    ]) {
      for (const path of paths) {
        expect.soft(await send(path), path.slice(0, 40)).toBe(403);
        expect.soft(await send(path, INSIDER), path.slice(0, 40)).toBe(`${pod} ${path}`);
      }
    }
    for (const path of OTHER_PATHS) expect.soft(await send(path), path.slice(0, 40)).toBe(`open ${path}`);
    expect(await send("*", { method: "OPTIONS" })).toBe("open *");
    expect(await send("/ADMIN", {}, "https")).toBe(403);
  });

  test("that a back end reads as the guarded one is refused, however it is put together", async () => {
    const { send } = await serving(at("open", undefined), at("admin", "/admin", ONLY_INSIDERS));
    const withoutParameters = (path) => path.replace(/;[^/]*/g, "");
    const readings = [
      (path) => path,
      (path) => posix.normalize(decodeURIComponent(path)),
      (path) => decodeURIComponent(posix.normalize(path)),
      (path) => posix.normalize(decodeURIComponent(withoutParameters(path))),
      (path) => posix.normalize(decodeURIComponent(path).replaceAll("\\", "/")),
      (path) => decodeURIComponent(URL.parse(path, "http://a.test")?.pathname ?? ""),
    ];
    const slash = fc.constantFrom("/", "/", "/", "//", "%2f", "\\", "%5C");
    const segment = fc.constantFrom("admin", "Admin", "%61dmin", "admin;a", "x", ".", "..", "..", "%2e.", "..;", ";a");
    const paths = fc.array(fc.tuple(segment, slash), { maxLength: 5 }).map((pairs) => `/${pairs.flat().join("")}`);
    const guarded = fc
      .sample(paths, { seed: 1, numRuns: 1500 })
      .filter((path) => readings.some((read) => /^\/admin(\/|$)/i.test(read(path))));
    expect(guarded.length).toBeGreaterThan(300);
    for (const path of guarded) expect.soft(await send(path), path).toBe(403);
  });

  test("is refused if it is no path, or climbs too far", async () => {
    const { send } = await serving(at("open", undefined));
    const deep = (depth) => `${"/x".repeat(depth)}${"/..".repeat(depth)}/y`;
    for (const target of ["admin", "x/admin", "http:/admin", `http://u@${host}/`, "/admin#x", deep(9)]) {
      expect.soft(await send(target), target).toBe(400);
    }
    for (const path of [deep(8), "/x%2f..%2fy"]) expect(await send(path)).toBe(`open ${path}`);
  });

  test("cannot climb out of an open Route into a guarded one", async () => {
    const { send } = await serving(at("site", undefined, ONLY_INSIDERS), at("open", "/public"));
    for (const path of ["/public/../x", "/public/..;/x", "/public/..%2fx", "/x/../public", "/PUBLIC", "//public/x"]) {
      expect.soft(await send(path), path).toBe(403);
    }
    for (const path of ["/public", "/public/a//b%2Fc;d"]) expect(await send(path)).toBe(`open ${path}`);
  });

  test("is guarded over the scheme that its Route does not serve, and while that Route is rejected", async () => {
    const open = at("open", undefined);
    const { send, serve } = await serving(open, at("admin", "/admin", ONLY_INSIDERS, { tls: { termination: "edge" } }));
    expect([await send("/admin"), await send("/admin", INSIDER)]).toEqual([403, "open /admin"]);
    await serve([open, at("admin", "/admin", ONLY_INSIDERS, { tls: undefined })]);
    expect(await send("/admin", {}, "https")).toBe(403);

    const mistyped = { ip_allowlist: "127.0.0.3/" };
    await serve([open, at("admin", "/admin", mistyped)]);
    expect([await send("/admin"), await send("/ADMIN", INSIDER), await send("/x")]).toEqual([403, 403, "open /x"]);
    await serve([open, at("stranger/admin", "/admin", mistyped)]);
    expect(await send("/admin")).toBe("open /admin");
  });

  test("finds a Route whose own path is spelled otherwise", async () => {
    const { send } = await serving(at("open", undefined), at("odd", "/./caf%c3%a9//a b/"), at("slash", "/a%2Fb"));
    const pods = { "/caf%C3%A9/a%20b/x": "odd", "/a%2fb": "slash", "/a/b": "open", "/CAF%C3%A9/a%20b": "open" };
    for (const [path, pod] of Object.entries(pods)) expect(await send(path)).toBe(`${pod} ${path}`);
  });

  test("is rewritten by whole segments, and stays below the target", async () => {
    const { send } = await serving(at("app", "/a/b", { "rewrite-target": "/inner" }));
    const answers = {
      "/%61/%62/x%2Fy//z?q": "app /inner/x%2Fy//z?q",
      "//a//b/x": "app /inner/x",
      "/a/b/../b/x": "app /inner/x",
      "/a/b/..%2fx": 400,
      "/a/b/..;/x": 400,
    };
    for (const [path, answer] of Object.entries(answers)) expect.soft(await send(path), path).toBe(answer);
  });
});
