import { expect, test } from "vitest";
import { DOMAIN } from "../testing/objects.ts";
import { timeOrderedUid, withDefaults } from "./defaults.ts";
import { routeSchema } from "./schema.ts";
import { customHostNeed, problemsOf } from "./validate.ts";

const sent = (spec, name = "my.web") =>
  routeSchema.parse({ metadata: { namespace: "shop", name }, spec: { to: { kind: "", name: "web" }, ...spec } });
const stored = (spec, previous?) => withDefaults(sent(spec), previous, DOMAIN);

test("a Route gets OpenShift's defaults, and none of the status that it was sent with", () => {
  const route = withDefaults({ ...sent({ tls: { termination: "" } }), status: { ingress: [{}] } }, undefined, DOMAIN);
  expect(route.metadata.annotations).toEqual({ "openshift.io/host.generated": "true" });
  expect(route.status).toEqual({});
  expect(route.spec).toEqual({
    host: "my-web-shop.apps.test",
    to: { kind: "Service", name: "web", weight: 100 },
    tls: { termination: "edge" },
    wildcardPolicy: "None",
  });
  expect(stored({ subdomain: "x" }).spec.host).toBeUndefined();
  expect(stored({ host: "" }, stored({ host: "old.test" })).spec.host).toBe("old.test");
});

test.each([
  [{ host: "UPPER.test" }, "spec.host"],
  [{ host: `${"a".repeat(64)}.test` }, "spec.host"],
  [{ wildcardPolicy: "Subdomain" }, "spec.host"],
  [{ path: "x" }, "spec.path"],
  [{ path: "/x", tls: { termination: "passthrough" } }, "spec.path"],
  [{ tls: { termination: "passthrough", key: "k" } }, "spec.tls.key"],
  [
    { tls: { termination: "passthrough", insecureEdgeTerminationPolicy: "Allow" } },
    "spec.tls.insecureEdgeTerminationPolicy",
  ],
  [{ tls: { destinationCACertificate: "c" } }, "spec.tls.destinationCACertificate"],
  [{ tls: { externalCertificate: { name: "s" } } }, "spec.tls.externalCertificate"],
  [{ httpHeaders: {} }, "spec.httpHeaders"],
])("%j is invalid", (spec, field) => {
  expect(problemsOf(stored(spec), undefined)).toMatchObject([{ field }]);
});

test("hosts and certificates take the permission routes/custom-host", () => {
  const before = stored({ host: "old.test", tls: { key: "k" } });
  const verb = (spec, previous?) => customHostNeed(sent(spec), previous)?.verb;
  expect([verb({}), verb({ tls: {} })]).toEqual([undefined, undefined]);
  expect([verb({ host: "a.test" }), verb({ subdomain: "a" }), verb({ tls: { key: "k" } })]).toEqual(
    Array(3).fill("create"),
  );
  expect([verb({}, before), verb(before.spec, before)]).toEqual([undefined, undefined]);
  expect([verb({ host: "new.test" }, before), verb({ subdomain: "a" }, before)]).toEqual(["update", "update"]);
  expect(verb({ tls: { key: "other" } }, before)).toBe("create");
});

test("UIDs sort by time", () => {
  const uids = Array.from({ length: 50 }, (_, step) => timeOrderedUid(1_800_000_000_000 + step));
  expect(uids.toSorted()).toEqual(uids);
  expect(uids[0]).toMatch(/^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
});
