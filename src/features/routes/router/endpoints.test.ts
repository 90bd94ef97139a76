import { expect, test } from "vitest";
import { groupBy } from "#core/support/collections";
import { DOMAIN, route, slicesOf } from "../testing/objects.ts";
import { serversOf, serviceOf } from "./endpoints.ts";
import { parseRoute } from "./parsed-route.ts";

const servers = (spec, slices) =>
  serversOf(parseRoute(route("a", spec), { domain: DOMAIN }), groupBy(slices, serviceOf));

test("only ready pods of the Route's own project count, each once", () => {
  const [slice] = slicesOf("web", { port: 80 });
  const unready = { ...slice, endpoints: [{ addresses: ["10.0.0.2"], conditions: { ready: false } }] };
  const foreign = {
    ...slice,
    metadata: { ...slice.metadata, namespace: "other" },
    endpoints: [{ addresses: ["10.0.0.3"] }],
  };
  const named = { ...slice, addressType: "FQDN", endpoints: [{ addresses: ["example.test"] }] };
  expect(servers({}, [slice, slice, unready, foreign, named])).toMatchObject([{ address: "127.0.0.1", port: 80 }]);
});

test.each([
  [undefined, [80]],
  ["admin", [81]],
  [81, [81]],
  [53, []],
  ["absent", []],
])("the target port %s leads to %j", (targetPort, expected) => {
  const ports = [
    { name: "dns", port: 53, protocol: "UDP" },
    { name: "web", port: 80 },
    { name: "admin", port: 81 },
  ];
  const slice = { ...slicesOf("web", { port: 1 })[0], ports };
  expect(servers({ port: { targetPort } }, [slice]).map(({ port }) => port)).toEqual(expected);
});

test("a Service's weight is divided among its pods", () => {
  const spec = {
    to: { name: "a", weight: 50 },
    alternateBackends: [
      { name: "b", weight: 50 },
      { name: "c", weight: 0 },
    ],
  };
  const slices = [slicesOf("a", { port: 1 }, { port: 2 }), slicesOf("b", { port: 3 }), slicesOf("c", { port: 4 })];
  expect(servers(spec, slices.flat()).map(({ weight }) => weight)).toEqual([128, 128, 256, 0]);
});
