// How long the creation of a pod takes with Berth's webhooks and with none, among few projects and among many.
//
//   npx tsx bench/admission.ts [--projects 500] [--pods 200]
//
// The peer is the same API server in the same run: a namespace that no webhook of Berth's selects.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { Pod } from "kubernetes-types/core/v1.js";
import { table } from "#cli/output";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Namespaces, Pods, RoleBindings, ServiceAccounts } from "#core/kinds/kubernetes";
import { pathOf, resourceType } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { pullSecretName } from "#core/kube/pull-secret-name";
import { outputOf } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { hasPullSecret } from "#features/projects/pull-secrets";
import { SCC_ANNOTATION } from "#features/security/schema";
import { adminClient } from "#operations/cluster/cluster";
import { compiled } from "#operations/cluster/commands";
import { readAccess } from "#runtime/config/access";
import { DataDirectory } from "#runtime/config/data-directory";
import { median, secondsTaken } from "./support/measure.ts";

const FEW = 10;
const WARM_UP = 300;
const BARE = "kube-bench";
const PROJECT = "bench-0";
const IMAGE = `${INTERNAL_REGISTRY}/berth-system/probe:latest`;
const USER = "developer";

const { values: options } = parseArgs({
  options: { projects: { type: "string", default: "500" }, pods: { type: "string", default: "200" } },
});
const data = new DataDirectory(join(await mkdtemp(join(tmpdir(), "berth-bench-")), "data"));
const berth = (...args: string[]) =>
  outputOf(process.execPath, [compiled("cli/main.js"), ...args, "--data", data.root]);

/** Exempts one namespace from the webhook that holds the images of pods outside projects. */
async function prepareBare(kube: KubeClient): Promise<void> {
  await kube.create(Namespaces, { metadata: { name: BARE } });
  const kind = "ValidatingWebhookConfiguration";
  const type = resourceType("admissionregistration.k8s.io/v1", kind, `${kind.toLowerCase()}s`, "cluster");
  const matchExpressions = [
    { key: "berth.dev/project", operator: "DoesNotExist" },
    { key: "kubernetes.io/metadata.name", operator: "NotIn", values: [BARE] },
  ];
  await kube.request("PATCH", pathOf(type, { name: "berth" }), {
    contentType: "application/strategic-merge-patch+json",
    body: { webhooks: [{ name: "other-pods.berth.dev", namespaceSelector: { matchExpressions } }] },
  });
}

async function addProjects(kube: KubeClient, from: number, to: number): Promise<void> {
  const names = Array.from({ length: to - from }, (_, index) => `bench-${from + index}`);
  for (const name of names) await kube.create(Namespaces, { metadata: { name } });
  const isFurnished = async () => {
    const { items } = await kube.list(ServiceAccounts);
    return items.filter((one) => one.metadata?.namespace?.startsWith("bench-") && hasPullSecret(one)).length >= to * 3;
  };
  await waitFor("the projects to be ready", isFurnished, { timeoutMs: 600_000, intervalMs: 2000 });
}

/** No scheduler takes it, so no node's work disturbs the measurement. */
function podIn(namespace: string): Pod {
  const imagePullSecrets = [{ name: pullSecretName({ namespace, name: "default" }) }];
  return {
    metadata: { namespace, generateName: "web-" },
    spec: { schedulerName: "none", imagePullSecrets, containers: [{ name: "web", image: IMAGE }] },
  };
}

/** The median milliseconds with no webhook and with both, in turns, so that any other load weighs on both alike. */
async function measure(kube: KubeClient, count: number): Promise<[number, number]> {
  const create = (namespace: string) =>
    secondsTaken(async () => {
      const { metadata } = await kube.create(Pods, podIn(namespace));
      const expected = namespace === PROJECT ? "restricted-v2" : undefined;
      if (metadata?.annotations?.[SCC_ANNOTATION] !== expected) throw new Error(`a pod in ${namespace} was misjudged`);
    });
  const [bare, judged]: [number[], number[]] = [[], []];
  for (let round = 0; round < count; round++) {
    bare.push(await create(BARE));
    judged.push(await create(PROJECT));
  }
  return [median(bare) * 1000, median(judged) * 1000];
}

/** An ordinary user, whose rights must really be asked for. */
async function asDeveloper(admin: KubeClient): Promise<KubeClient> {
  const subjects = [{ kind: "ServiceAccount", namespace: BARE, name: USER }];
  const roleRef = { apiGroup: RoleBindings.group, kind: "ClusterRole", name: "edit" };
  for (const namespace of [BARE, PROJECT]) {
    await admin.create(RoleBindings, { metadata: { namespace, name: USER }, roleRef, subjects });
  }
  await admin.create(ServiceAccounts, { metadata: { namespace: BARE, name: USER } });
  const path = pathOf(ServiceAccounts, { namespace: BARE, name: USER }, "token");
  const { status } = await admin.request<{ status: { token: string } }>("POST", path, { body: { spec: {} } });
  return adminClient({ ...(await access()), token: status.token });
}

function access() {
  return waitFor("the cluster's address", () => readAccess(data));
}

try {
  await berth("up", "--isolated");
  const admin = adminClient(await access());
  await prepareBare(admin);
  await addProjects(admin, 0, FEW);
  const developer = await asDeveloper(admin);
  await waitFor("the first pods", () => measure(developer, 1));

  const rows: string[][] = [];
  for (const projects of [FEW, Number(options.projects)]) {
    await addProjects(admin, FEW, projects);
    await measure(developer, WARM_UP);
    const [bare, judged] = await measure(developer, Number(options.pods));
    rows.push([String(projects), bare.toFixed(2), judged.toFixed(2), (judged / bare).toFixed(2)]);
  }
  console.log(table(["PROJECTS", "NO WEBHOOK, MS", "BOTH WEBHOOKS, MS", "RATIO"], rows));
  await Promise.all([admin.close(), developer.close()]);
} finally {
  await berth("down", "--delete");
  await rm(join(data.root, ".."), { recursive: true, force: true });
}
