import type { Pod } from "kubernetes-types/core/v1.js";
import { Nodes } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { Failure, messageOf } from "#core/support/errors";
import { type Finding, isVague } from "#services/diagnose/finding";

// The rules of `berth why` are loaded only once a verification is in trouble.

/** The causes that waiting cannot fix, since the platform's images were pushed before any pod was made. */
const PERMANENT_CAUSES = [
  "tag-not-found",
  "digest-not-found",
  "blob-not-found",
  "platform-mismatch",
  "unsupported-manifest",
];

/** Whether what a kubelet says of a pod shows that it will never start. */
export async function isPermanentFailure(message: string): Promise<boolean> {
  const { classifyMessage } = await import("#services/diagnose/classify");
  const verdict = classifyMessage(message);
  return verdict !== undefined && !verdict.likely && PERMANENT_CAUSES.includes(verdict.cause);
}

/** The failure of a node's verification, with the root cause that the node or its test pod shows. */
export async function withRootCause(
  error: unknown,
  kube: KubeClient,
  node: string,
  pod: Pod | undefined,
): Promise<unknown> {
  if (!(error instanceof Failure)) return error;
  // The API server may be what has failed.
  const findings = await findingsOn(kube, node, pod).catch(() => []);
  const finding = findings.find(({ cause }) => !isVague(cause));
  if (!finding) return error;
  const { cause, summary, image, advice, fix } = finding;
  const lines = [`cause: ${cause}. ${summary}`, ...(image ? [`image: ${image}`] : []), `next: ${advice}`, `  ${fix}`];
  return new Failure([messageOf(error), ...lines].join("\n  "));
}

async function findingsOn(kube: KubeClient, node: string, pod: Pod | undefined): Promise<Finding[]> {
  if (!pod) return (await import("#services/diagnose/index")).diagnoseObjects([await kube.get(Nodes, { name: node })]);
  const { diagnoseLive } = await import("#services/diagnose/live/index");
  const { ClusterReader } = await import("#services/diagnose/live/reader");
  return (await diagnoseLive(new ClusterReader(kube), { kind: "Pod", ...keyOf(pod) })).findings;
}
