import { expect, test } from "vitest";
import { AuditLog } from "./audit-log.ts";

function start(isFromApiServer?) {
  const events = [];
  return {
    events,
    audit: new AuditLog({ add: (event) => events.push(event) }, { ownGroups: ["berth.dev"], isFromApiServer }),
  };
}
const request = (method, url) => ({ method, url, headers: {}, socket: { remoteAddress: "127.0.0.1" } });
const bob = { name: "bob", groups: [], impersonator: { name: "admin", groups: [] } };
const EXEC = "/api/v1/namespaces/shop/pods/web/exec";

test("beside another cluster, what Berth forwards is recorded once, unless it comes back", () => {
  const { audit, events } = start();
  const done = audit.forwarded(request("GET", `${EXEC}?command=secret`), bob);
  done(101);
  done(502);
  audit.forwarded(request("DELETE", "/apis/berth.dev/v1/grants/one"), bob)(200);
  expect(events).toMatchObject([
    {
      requestURI: EXEC,
      stage: "ResponseStarted",
      user: { username: "admin" },
      impersonatedUser: { username: "bob" },
      sourceIPs: ["127.0.0.1"],
    },
  ]);
});

test("in the local cluster, it is left to the API server", () => {
  const { audit, events } = start(() => false);
  audit.forwarded(request("GET", EXEC), bob)(101);
  expect(events).toEqual([]);
});
