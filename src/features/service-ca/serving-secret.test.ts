import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:tls";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { certificateIn, tlsContents } from "#core/kube/secrets";
import { DAY } from "#core/support/duration";
import { issueAuthority, issueCertificate } from "#runtime/config/certificates";
import { newAuthority, renewedAuthority } from "./authority.ts";
import { conflictWith, isCurrent, issueSecret, requestProblem } from "./serving-secret.ts";

const BETA = "service.beta.openshift.io";
const YEAR = 365 * DAY;

function serviceOf({ namespace = "shop", name = "web", uid = "1", secret = "web-tls", clusterIP = "10.0.0.1" } = {}) {
  const annotations = { [`${BETA}/serving-cert-secret-name`]: secret };
  return { metadata: { namespace, name, uid, annotations }, spec: { clusterIP } };
}

const [authority, another] = await Promise.all([newAuthority(), issueAuthority("another")]);
const web = serviceOf();
const secret = await issueSecret(web, authority);

/** What a client that trusts `ca` makes of a server with this certificate. */
async function handshake(pair, servername, ca = authority.cert) {
  const server = createServer(pair, (socket) => socket.end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const client = connect({ host: "127.0.0.1", port: server.address().port, servername, ca });
  return once(client, "secureConnect")
    .then(
      () => "trusted",
      ({ message }) => message,
    )
    .finally(() => client.destroy());
}

function travel(ms) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms });
}
afterEach(() => vi.useRealTimers());

test("a Service's Secret has an RSA key, a chain for its two names, and says whose it is", async () => {
  const { cert, key } = certificateIn(secret);
  const leaf = new X509Certificate(cert);
  expect(leaf.subjectAltName).toBe("DNS:web.shop.svc, DNS:web.shop.svc.cluster.local");
  expect(leaf.keyUsage).toEqual(["1.3.6.1.5.5.7.3.1"]);
  expect(key).toMatch(/^-----BEGIN RSA PRIVATE KEY/);
  expect(createPrivateKey(key).asymmetricKeyDetails.modulusLength).toBe(2048);
  expect(secret).toMatchObject({
    type: "kubernetes.io/tls",
    metadata: {
      name: "web-tls",
      ownerReferences: [{ kind: "Service", name: "web", uid: "1" }],
      annotations: {
        [`${BETA}/originating-service-name`]: "web",
        "service.alpha.openshift.io/originating-service-uid": "1",
        [`${BETA}/expiry`]: new Date(leaf.validTo).toISOString().replace(".000", ""),
      },
    },
  });
  expect(await handshake({ cert, key }, "web.shop.svc")).toBe("trusted");
  expect(isCurrent(secret, web, authority)).toBe(true);
});

test("a headless Service with the longest of names gets those of its pods too", async () => {
  const [name, namespace] = ["d".repeat(63), "p".repeat(63)];
  const headless = serviceOf({ name, namespace, clusterIP: "None" });
  const issued = await issueSecret(headless, authority);
  expect(await handshake(certificateIn(issued), `db-0.${name}.${namespace}.svc.cluster.local`)).toBe("trusted");
  expect(isCurrent(issued, headless, authority)).toBe(true);
  expect(isCurrent(secret, serviceOf({ clusterIP: "None" }), authority)).toBe(false);
});

test.each([
  ["default", "kubernetes"],
  ["default", "docker-registry"],
  ["openshift-image-registry", "image-registry"],
  ["berth-system", "berth"],
  ["infra", "alias"],
])("the Service %s/%s gets no certificate", (namespace, name) => {
  expect(requestProblem(serviceOf({ namespace, name }), ["alias.infra.svc:5000"])).toContain("gets no service certif");
  expect(requestProblem(serviceOf({ name }), ["alias.infra.svc:5000"])).toBeUndefined();
});

test.each([
  "kubernetes.default.svc",
  "image-registry.openshift-image-registry.svc.cluster.local",
  "berth.berth-system.svc",
  "registry.example.com",
  "localhost",
  "127.0.0.1",
])("a client refuses %s from this authority, even if its key has signed that", async (host) => {
  const pair = await issueCertificate(authority, { commonName: "test", hosts: [host], usages: ["server"] });
  const name = host === "127.0.0.1" ? undefined : host;
  expect(await handshake(pair, name)).toMatch(/subtree violation|unspecified certificate verification/);
});

test("a Secret's name must be valid", () => {
  expect(requestProblem(serviceOf({ secret: "../other" }), [])).toContain("the name of the Secret must be");
});

describe("a Secret that exists", () => {
  test("is overwritten only if it was made for a Service of this name", () => {
    expect(conflictWith({ metadata: { name: "web-tls" } }, web)).toContain("was not made for a Service");
    expect(conflictWith(secret, serviceOf({ name: "other", uid: "2" }))).toContain("was made for another Service");
    expect(conflictWith(secret, serviceOf({ uid: "2" }))).toBeUndefined();
  });

  test("is outdated by any change to what was issued", async () => {
    const { cert } = certificateIn(secret);
    const subject = { commonName: "web", hosts: ["web.shop.svc", "web.shop.svc.cluster.local"], usages: ["server"] };
    const annotations = { ...secret.metadata.annotations, [`${BETA}/expiry`]: "2001-01-01T00:00:00Z" };
    const changes = [
      { data: {} },
      tlsContents({ cert: "junk", key: "junk" }),
      tlsContents({ cert, key: another.key }),
      tlsContents(await issueCertificate(another, subject)),
      { metadata: { ...secret.metadata, ownerReferences: [] } },
      { metadata: { ...secret.metadata, annotations } },
    ];
    expect(changes.filter((change) => isCurrent({ ...secret, ...change }, web, authority))).toEqual([]);
    expect(isCurrent(secret, serviceOf({ uid: "2" }), authority)).toBe(false);
  });

  test("keeps what others have added, and loses an earlier Service as its owner", async () => {
    const metadata = { ...secret.metadata, labels: { team: "a" } };
    const again = await issueSecret(serviceOf({ uid: "2" }), authority, { metadata, data: { note: "aGk=" } });
    expect(again).toMatchObject({ data: { note: "aGk=" }, metadata: { labels: { team: "a" } } });
    expect(again.metadata.ownerReferences.map(({ uid }) => uid)).toEqual(["2"]);
  });

  test("is issued for a key that an earlier attempt left unused", async () => {
    const { key } = certificateIn(secret);
    const again = await issueSecret(web, authority, undefined, key);
    expect([certificateIn(again).key, isCurrent(again, web, authority)]).toEqual([key, true]);
  });

  test("is renewed after a year", () => {
    travel(YEAR - DAY);
    expect(isCurrent(secret, web, authority)).toBe(true);
    travel(2 * DAY);
    expect(isCurrent(secret, web, authority)).toBe(false);
  });
});

test("the authority is renewed halfway, and old and new bundles trust old and new certificates", async () => {
  expect(await renewedAuthority(authority)).toBe(authority);
  travel(-6 * YEAR);
  const old = await newAuthority();
  vi.useRealTimers();
  const renewed = await renewedAuthority(old);
  expect(Date.parse(new X509Certificate(renewed.cert).validTo)).toBeGreaterThan(Date.now() + 9 * YEAR);
  for (const signer of [old, renewed]) {
    const pair = certificateIn(await issueSecret(web, signer));
    for (const { cert } of [old, renewed]) expect(await handshake(pair, "web.shop.svc", cert)).toBe("trusted");
  }
});

test("an authority that is damaged, or is not Berth's, is not replaced", async () => {
  for (const stored of [another, { ...authority, key: another.key }, { cert: "", key: "" }])
    await expect(renewedAuthority(stored)).rejects.toThrow("does not hold a service authority");
});
