import type { Pod } from "kubernetes-types/core/v1.js";
import { keyOf, resourceType } from "../kube/objects.ts";
import { Nodes, Pods, RoleBindings, Services } from "../kube/types.ts";
import { Routes } from "../routes/route.ts";
import { urlOf, visit } from "../routes/visit.ts";
import { MINUTE } from "../support/duration.ts";
import { Failure } from "../support/errors.ts";
import { waitFor } from "../support/wait.ts";
import { greeting, STREAM, type Stage, TOOLS, WEB_PORT } from "./stage.ts";

// The moves of the story that need a cluster.

const DeploymentConfigs = resourceType("apps.openshift.io/v1", "DeploymentConfig", "deploymentconfigs", "namespaced");
const RBAC = "rbac.authorization.k8s.io";
const APP = "app";
const LABELS = { app: APP };
const PATIENCE = { timeoutMs: 3 * MINUTE, intervalMs: 200 };

export async function allowPulls({ kube, narrator }: Stage, project: string): Promise<void> {
  const group = `system:serviceaccounts:${project}`;
  narrator.command(`oc policy add-role-to-group system:image-puller ${group} -n ${TOOLS}`);
  await kube.create(RoleBindings, {
    metadata: { namespace: TOOLS, name: `${project}-pullers` },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "system:image-puller" },
    subjects: [{ apiGroup: RBAC, kind: "Group", name: group }],
  });
}

/** A DeploymentConfig that follows the tag with the project's name, with its Service and its Route. */
export async function createApplication({ kube, narrator }: Stage, project: string): Promise<void> {
  narrator.say(
    `${project} gets a Service, a Route, and a DeploymentConfig with a trigger on ${TOOLS}/${STREAM}:${project}`,
  );
  const metadata = { namespace: project, name: APP, labels: LABELS };
  const from = { kind: "ImageStreamTag", namespace: TOOLS, name: `${STREAM}:${project}` };
  const readinessProbe = { httpGet: { port: WEB_PORT }, periodSeconds: 1 };
  const container = { name: "web", image: " ", ports: [{ containerPort: WEB_PORT }], readinessProbe };
  const config = {
    metadata,
    spec: {
      replicas: 1,
      template: { metadata: { labels: LABELS }, spec: { containers: [container] } },
      triggers: [
        { type: "ConfigChange" },
        { type: "ImageChange", imageChangeParams: { automatic: true, containerNames: [container.name], from } },
      ],
    },
  };
  await kube.create(DeploymentConfigs, config);
  await kube.create(Services, { metadata, spec: { selector: LABELS, ports: [{ port: WEB_PORT }] } });
  await kube.create(Routes, { metadata, spec: { to: { name: APP } } });
}

export async function awaitVersion({ kube, narrator, router }: Stage, project: string, version: number): Promise<void> {
  if (!router) throw new Failure("this cluster has no router; restart it with `berth down` and `berth up`");
  const { spec } = await kube.get(Routes, { namespace: project, name: APP });
  const url = urlOf(router, spec.host ?? "");
  const answers = async () => (await visit(router, url)).body.trim() === greeting(version);
  await waitFor(`${url} to answer "${greeting(version)}"`, answers, PATIENCE);
  narrator.say(`${project} answers at ${url} with: ${greeting(version)}`);
}

/** Replaces a project's pod while only `node` takes new ones. */
export async function movePod({ kube, narrator }: Stage, project: string, node: string): Promise<void> {
  const { items: nodes } = await kube.list(Nodes);
  const others = nodes.filter(({ metadata, spec }) => metadata?.name !== node && !spec?.unschedulable).map(keyOf);
  const cordon = (unschedulable: boolean) =>
    Promise.all(others.map((key) => kube.patch(Nodes, key, { spec: { unschedulable } })));
  const pods = async () => (await kube.list(Pods, { namespace: project, labelSelector: `app=${APP}` })).items;
  const isReadyThere = ({ spec, status }: Pod) =>
    spec?.nodeName === node && status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
  const names = others.map(({ name }) => name).join(" ");

  narrator.command(`oc adm cordon ${names}; oc delete pod -n ${project} -l app=${APP}; oc adm uncordon ${names}`);
  try {
    await cordon(true);
    for (const pod of await pods()) await kube.delete(Pods, keyOf(pod));
    await waitFor(`the pod of ${project} to start on ${node}`, async () => (await pods()).some(isReadyThere), PATIENCE);
  } finally {
    await cordon(false);
  }
  narrator.say(`${node} pulled the image, and the pod started there`);
}
