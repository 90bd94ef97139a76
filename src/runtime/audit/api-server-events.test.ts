import { expect, test } from "vitest";
import { readApiServerEvent } from "./api-server-events.ts";
import { CALLER_EXTRA } from "./event.ts";
import { printedEvent } from "./testing/events.ts";

const read = (request, fields?) => readApiServerEvent(JSON.stringify(printedEvent(request, fields)));
const SHOP = "/api/v1/namespaces/shop";
const CONFIGS = "/apis/build.openshift.io/v1/namespaces/shop/buildconfigs";
const account = (name) => ({ username: `system:serviceaccount:${name}`, groups: ["system:serviceaccounts"] });

test.each([
  [`POST ${SHOP}/pods/web/exec?command=echo&command=HUSH&container=app`, `${SHOP}/pods/web/exec?container=app`],
  [`GET ${SHOP}/secrets/db?access_token=HUSH&code=HUSH`, `${SHOP}/secrets/db`],
  [`GET ${SHOP}/services/berth/proxy/admission/pod-rules/HUSH`, `${SHOP}/services/berth/proxy`],
  [`POST ${CONFIGS}/app/webhooks/HUSH/generic`, `${CONFIGS}/app/webhooks`],
  [`POST ${CONFIGS}/app%2Fwebhooks%2FHUSH/generic`, `${CONFIGS}/app/webhooks`],
  [`POST ${CONFIGS}/webhooks/HUSH/generic`, `${CONFIGS}/webhooks/[redacted]`],
  [`POST ${CONFIGS}/app/instantiatebinary?revision.message=HUSH`, `${CONFIGS}/app/instantiatebinary`],
  [
    "DELETE /apis/oauth.openshift.io/v1/oauthaccesstokens/HUSH",
    "/apis/oauth.openshift.io/v1/oauthaccesstokens/[redacted]",
  ],
  ["DELETE /apis/berth.dev/v1/usertokens/sha256~berth-HUSH", "/apis/berth.dev/v1/usertokens/[redacted]"],
  [`GET ${SHOP}/secrets/eyJhbGciOiJFUzI1NiJ9.HUSH.HUSH`, `${SHOP}/secrets/[redacted]`],
  [`DELETE ${SHOP}?dryRun=All`, `${SHOP}?dryRun=All`],
])("%s is recorded with no secret", (request, uri) => {
  const event = read(request, {
    auditID: "HUSH",
    annotations: { "authorization.k8s.io/decision": "allow", "example.com/note": "HUSH" },
    responseStatus: { code: 500, message: 'failed calling webhook: Post "https://berth/admission/pod-rules/HUSH"' },
    requestObject: { data: "HUSH" },
  });
  expect(event).toMatchObject({ requestURI: uri, user: { username: "alice" }, responseStatus: { code: 500 } });
  expect(JSON.stringify(event)).not.toContain("HUSH");
});

test.each([
  [true, `GET ${SHOP}/secrets?watch=true`, account("shop:ci")],
  [true, `DELETE ${SHOP}/pods/web`, account("kube-system:my-admin")],
  [true, `POST ${SHOP}/pods/web/exec`, account("kube-system:job-controller")],
  [true, `DELETE ${SHOP}/events`, { username: "alice" }],
  [true, "POST /apis/example.com/v1/codereviews", { username: "alice" }],
  [false, `POST ${SHOP}/pods`, account("kube-system:job-controller")],
  [false, `POST ${SHOP}/secrets`, { username: "berth:server" }],
  [false, `GET ${SHOP}/secrets/db`, { username: "system:node:node1", groups: ["system:nodes"] }],
  [false, "PUT /apis/coordination.k8s.io/v1/namespaces/shop/leases/operator", account("shop:operator")],
  [false, `GET ${SHOP}/pods/web/log`, { username: "alice" }],
  [false, "POST /apis/berth.dev/v1/holdreviews", { username: "alice" }],
  [false, "POST /admission/pod-rules/HUSH", { username: "alice" }],
])("recorded is %s for %s by %j", (isRecorded, request, user) => {
  expect(read(request, { user }) !== undefined).toBe(isRecorded);
});

test("a request that Berth forwards is its real caller's, and one that it makes for its own kinds is not repeated", () => {
  const binding = "POST /apis/rbac.authorization.k8s.io/v1/namespaces/shop/rolebindings";
  const asBob = (extra) =>
    read(binding, { user: { username: "berth:server" }, impersonatedUser: { username: "bob", extra } });
  expect(asBob({ [CALLER_EXTRA]: ["bob"] })).toMatchObject({ user: { username: "bob" }, impersonatedUser: undefined });
  expect(asBob({ [CALLER_EXTRA]: ["admin", "bob"] })).toMatchObject({
    user: { username: "admin" },
    impersonatedUser: { username: "bob" },
  });
  expect(asBob({})).toBeUndefined();
  const claimed = read(binding, { impersonatedUser: { username: "bob", extra: { [CALLER_EXTRA]: ["carol"] } } });
  expect(claimed.user.username).toBe("alice");
});

test("a caller with no valid token is anonymous, and a line that is no event is dropped", () => {
  expect(read(`DELETE ${SHOP}`, { user: {} }).user.username).toBe("system:anonymous");
  for (const line of ["", "null", "{}", '{"kind":"Event","requestURI":"/HUSH'])
    expect(readApiServerEvent(line)).toBeUndefined();
});

test("an event is small, whatever the request", () => {
  const long = "x".repeat(100_000);
  const event = read(`DELETE ${SHOP}/pods/${long}?labelSelector=${long}`, {
    userAgent: long,
    sourceIPs: Array(1000).fill("10.0.0.1"),
    user: { username: "alice", groups: Array(1000).fill("team"), extra: { long: [long] } },
  });
  expect(JSON.stringify(event).length).toBeLessThan(2000);
});
