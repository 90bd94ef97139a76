import { expect, test } from "vitest";
import { parseConfig } from "#runtime/config/config";
import { packConfig } from "./config-bundle.ts";
import { blankRegistrations, installationManifests } from "./manifests.ts";
import { BERTH_NAMESPACE, hasInstalledLabel } from "./names.ts";
import { makePlan } from "./plan.ts";
import { isFilledIn, registrations } from "./registration.ts";

async function manifestsWith(password, withSecrets) {
  const config = parseConfig(`store: {url: "postgres://berth:${password}@db/berth"}`, "berth.yaml");
  const settings = {
    image: "registry.example.com/berth:1",
    registryHost: "images.example.com",
    hostsDir: "/etc/hosts.d",
  };
  const plan = await makePlan({
    settings,
    bundle: await packConfig(config),
    certificate: { cert: "chain", key: password },
  });
  return Object.values(installationManifests(plan, { withSecrets })).flat();
}

const serverIn = (manifests) =>
  manifests.find(({ type, object }) => type.kind === "Deployment" && object.metadata.name === "berth");

test("without secrets, nothing in the manifests depends on one", async () => {
  expect(await manifestsWith("one", false)).toEqual(await manifestsWith("another", false));
});

test("with them, they are in Secrets alone, and a change of configuration restarts the server", async () => {
  const [first, again, changed] = await Promise.all(
    ["open-sesame", "open-sesame", "other"].map((one) => manifestsWith(one, true)),
  );
  const secrets = first.filter(({ type }) => type.kind === "Secret");
  expect(secrets.map(({ object }) => object.metadata.name)).toEqual(["berth-config", "berth-registry-tls"]);
  expect(JSON.stringify(first)).not.toContain("open-sesame");
  expect(again).toEqual(first);
  expect(serverIn(changed).object.spec.template).not.toEqual(serverIn(first).object.spec.template);
});

test("everything is labelled for uninstall to find, and is in a namespace that the installation makes", async () => {
  const manifests = await manifestsWith("one", true);
  expect(manifests.filter(({ object }) => !hasInstalledLabel(object))).toEqual([]);
  const own = manifests.filter(({ type }) => type.kind === "Namespace").map(({ object }) => object.metadata.name);
  expect(manifests.filter(({ type, object }) => type.namespaced && !own.includes(object.metadata.namespace))).toEqual(
    [],
  );
  expect(own).not.toContain("default");
});

test("the server fills in exactly the registrations that the manifests leave blank", () => {
  const [blank, filled] = [blankRegistrations(), registrations({ cert: "certificate", key: "key" })];
  const names = (manifests) => manifests.map(({ type, object }) => `${type.kind} ${object.metadata.name}`);
  expect(names(filled)).toEqual(names(blank));
  expect(blank.filter(({ object }) => isFilledIn(object))).toEqual([]);
  expect(filled.filter(({ object }) => !isFilledIn(object))).toEqual([]);
});

test("no webhook is asked about Berth's pods or the system's, and outside projects none changes or blocks anything", () => {
  const webhooks = registrations({ cert: "certificate", key: "key" }).flatMap(({ type, object }) =>
    (object.webhooks ?? []).map((webhook) => ({ ...webhook, mutates: type.kind.startsWith("Mutating") })),
  );
  expect(webhooks.length).toBeGreaterThan(5);
  for (const { name, mutates, failurePolicy, namespaceSelector } of webhooks) {
    const { matchExpressions } = namespaceSelector;
    expect(matchExpressions, name).toContainEqual(
      expect.objectContaining({ operator: "NotIn", values: [BERTH_NAMESPACE, "kube-system"] }),
    );
    if (mutates || failurePolicy === "Fail")
      expect(matchExpressions, name).toContainEqual({ key: "berth.dev/project", operator: "Exists" });
  }
});

test("a claim that exists is changed only by a flag that is about it", async () => {
  const first = await makePlan({ settings: { image: "registry.example.com/berth:1", storageSize: "80Gi" } });
  const claimOf = async (settings) =>
    installationManifests(await makePlan({ settings }, first), { withSecrets: false }).prerequisites.find(
      ({ type }) => type.kind === "PersistentVolumeClaim",
    );
  expect(await claimOf({ storageSize: undefined })).toMatchObject({ onlyIfAbsent: true });
  expect(await claimOf({ storageSize: "1Ti" })).toMatchObject({
    onlyIfAbsent: false,
    object: { spec: { resources: { requests: { storage: "1Ti" } } } },
  });
});

test("a log level reaches the server and the router, and an upgrade keeps it", async () => {
  const first = await makePlan({ settings: { image: "registry.example.com/berth:1", logLevel: "debug" } });
  const upgrade = await makePlan({ settings: { logLevel: undefined } }, first);
  const deployments = Object.values(installationManifests(upgrade, { withSecrets: false }))
    .flat()
    .filter(({ type }) => type.kind === "Deployment");
  const env = [{ name: "BERTH_LOG_LEVEL", value: "debug" }];
  expect(deployments.map(({ object }) => object.spec.template.spec.containers[0].env)).toEqual([env, env]);
});

test("behind a load balancer, the router sees its clients' addresses", async () => {
  const plan = await makePlan({ settings: { image: "registry.example.com/berth:1", serviceType: "LoadBalancer" } });
  const { object } = Object.values(installationManifests(plan, { withSecrets: false }))
    .flat()
    .find(({ type, object }) => type.kind === "Service" && object.metadata.name === "router");
  expect(object.spec).toMatchObject({ type: "LoadBalancer", externalTrafficPolicy: "Local" });
});
