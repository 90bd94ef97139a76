import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { conditionOf } from "#core/kinds/conditions";
import { keyOf, resourceType } from "#core/kinds/objects";
import { sh } from "#core/support/shell";
import type { BriefFinding } from "../brief.ts";
import { isVague } from "../finding.ts";
import { argumentFor, type Dossier, isOwnedBy, newestFirst } from "./dossier.ts";
import { followPods, podsOf } from "./follow-pods.ts";
import { isTroubled } from "./health.ts";
import { type Kind, type Subject, typeOf } from "./kinds.ts";

interface Trigger {
  imageChangeParams?: { from?: { namespace?: string; name?: string }; lastTriggeredImage?: string };
}

type Config = Subject & { spec?: { triggers?: Trigger[] } };
type WithFinding = Subject & { status?: { finding?: BriefFinding } };

const ImageStreamTags = resourceType("image.openshift.io/v1", "ImageStreamTag", "imagestreamtags", "namespaced");
const LOG_LINES = 5;

/** For a kind that makes its pods itself. */
export async function followOwnerOfPods(dossier: Dossier, owner: Subject): Promise<void> {
  if (!isTroubled(owner.kind as Exclude<Kind, "Route">, owner)) return;
  // Its events tell why it could not make a pod. Once it has one, they are past.
  if (await followPods(dossier, await podsOf(dossier, owner))) dossier.objects.push(owner);
  else await dossier.addWithEvents(owner);
}

export async function followDeployment(dossier: Dossier, deployment: Subject): Promise<void> {
  if (!isTroubled("Deployment", deployment)) return;
  dossier.workload ??= deployment;
  dossier.objects.push(deployment);
  for (const revision of await revisionsOf(dossier, deployment, "ReplicaSet")) {
    await followOwnerOfPods(dossier, revision);
  }
}

export async function followConfig(dossier: Dossier, config: Config): Promise<void> {
  if (!isTroubled("DeploymentConfig", config)) return;
  dossier.workload ??= config;
  await followTriggers(dossier, config);
  const [latest, ...earlier] = await revisionsOf(dossier, config, "ReplicationController");
  if (latest) {
    // Its hook pods and its deployer pod count though it has no replicas.
    await followPods(dossier, await podsOf(dossier, latest));
    dossier.objects.push(latest);
  }
  for (const revision of earlier) await followOwnerOfPods(dossier, revision);
  const { message = "" } = conditionOf(config, "Progressing") ?? {};
  if (!recall(dossier, config, [message])) dossier.objects.push(config);
}

export async function followBuild(dossier: Dossier, build: Subject): Promise<void> {
  if (!isTroubled("Build", build)) return;
  const { phase = "", reason, message, logSnippet = "" } = build.status ?? {};
  const lines = logSnippet.split("\n").filter(Boolean).slice(-LOG_LINES);
  const evidence = [[phase, reason, message].filter(Boolean).join(": "), ...lines.map((line) => `log: ${line}`)];
  const hasFailed = phase === "Failed" || phase === "Error";
  // A pod's last words mix the pull of the base image with all that followed; the build's own status tells them apart.
  if (!hasFailed) await followPods(dossier, await podsOf(dossier, build));
  if (!recall(dossier, build, evidence)) {
    dossier.objects.push(build, ...lines.map((line) => ({ ...build, status: { message: line } })));
  }
  const client = dossier.clientFor(build);
  dossier.remarks.push({
    about: build,
    symptom: true,
    evidence,
    ...(hasFailed
      ? { cause: "build-failed", says: "the build failed", fix: sh`${client} logs ${argumentFor(build)}` }
      : { cause: "unknown", says: "the build has not started" }),
  });
}

/** The pods that showed the cause of a failure are often gone, but Berth has kept its finding. */
function recall(dossier: Dossier, about: WithFinding, evidence: string[]): boolean {
  const { finding } = about.status ?? {};
  if (!finding || dossier.pods.length > 0) return false;
  const { cause, image, summary, fix } = finding;
  const advice = isVague(cause) || cause === "crash-loop" ? "Its log has the rest of the story." : undefined;
  dossier.remarks.push({ about, cause, image, says: summary, evidence, advice, fix });
  return true;
}

/** Newest first. */
async function revisionsOf({ reader }: Dossier, owner: Subject, kind: Kind): Promise<Subject[]> {
  const all = (await reader.list(typeOf(kind), { namespace: keyOf(owner).namespace })) ?? [];
  return newestFirst(all.filter((revision) => isOwnedBy(revision, owner)));
}

async function followTriggers(dossier: Dossier, config: Config): Promise<void> {
  const { reason, message = "" } = conditionOf(config, "TriggersResolved") ?? {};
  if (reason === "PullDenied") {
    const says = "the config's service account may not pull the tag that its trigger follows";
    const advice = "An admin of the tag's project can allow it.";
    const fix = /oc policy add-role-to-user [\w:-]+ [\w:.-]+ -n [\w-]+/.exec(message)?.[0];
    dossier.remarks.push({ about: config, cause: "auth-failed", says, evidence: [message], advice, fix });
    return;
  }
  for (const { imageChangeParams: { from, lastTriggeredImage } = {} } of config.spec?.triggers ?? []) {
    if (!from?.name || lastTriggeredImage) continue;
    const key = { namespace: from.namespace || keyOf(config).namespace, name: from.name };
    if ((await dossier.reader.find(ImageStreamTags, key)) !== null) continue;
    dossier.remarks.push({
      about: config,
      cause: "tag-not-found",
      says: "the tag that the config's trigger follows does not exist, so there is no image to roll out",
      image: `${INTERNAL_REGISTRY}/${key.namespace}/${key.name}`,
      evidence: [message || `imagestreamtag ${key.namespace}/${key.name} was not found`],
      fix: sh`oc -n ${key.namespace ?? ""} get imagestreams`,
    });
  }
}
