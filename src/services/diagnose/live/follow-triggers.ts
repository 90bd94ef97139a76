import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { isFromStream, triggersOf, type WorkloadTrigger } from "#core/images/workload-triggers";
import { conditionOf } from "#core/kinds/conditions";
import { keyOf } from "#core/kinds/objects";
import { ImageStreamTags } from "#core/kinds/served";
import { formatStreamTag, type StreamTag, streamTagOf } from "#core/kinds/stream-names";
import { TRIGGERABLE_KINDS, TRIGGERS_ANNOTATION } from "#core/kinds/workloads";
import { messageOf } from "#core/support/errors";
import { sh } from "#core/support/shell";
import { topOwnerOf } from "./follow-pods.ts";
import type { DiagnosedObject } from "./kinds.ts";
import { argumentFor, type DiagnosisScope, type InferredFault } from "./scope.ts";

interface ConfigTrigger {
  imageChangeParams?: { from?: { namespace?: string; name?: string }; lastTriggeredImage?: string };
}

type Config = DiagnosedObject & { spec?: { triggers?: ConfigTrigger[] } };

/** Adds why an image trigger cannot fire: of the subject, however well it runs, or of an unhealthy subject's owner. */
export async function followTriggers(scope: DiagnosisScope): Promise<void> {
  const workload = scope.workload ?? (scope.isEmpty ? scope.subject : await topOwnerOf(scope, scope.subject));
  if (workload.kind === "DeploymentConfig") scope.faults.unshift(...(await faultsOfConfig(scope, workload)));
  if (TRIGGERABLE_KINDS.includes(workload.kind ?? ""))
    scope.faults.unshift(...(await faultsOfWorkload(scope, workload)));
}

async function faultsOfConfig(scope: DiagnosisScope, config: Config): Promise<InferredFault[]> {
  const { reason, message = "" } = conditionOf(config, "TriggersResolved") ?? {};
  if (reason === "PullDenied") return [pullDenied(config, message)];
  const faults: InferredFault[] = [];
  for (const { imageChangeParams: { from, lastTriggeredImage } = {} } of config.spec?.triggers ?? []) {
    if (!from?.name || lastTriggeredImage) continue;
    const source = streamTagOf(from, keyOf(config).namespace);
    // A manual trigger is asked for its tag only by the next rollout.
    if ((message || !scope.isEmpty) && (await isMissing(scope, source))) faults.push(tagNotFound(config, source));
  }
  return faults;
}

async function faultsOfWorkload(scope: DiagnosisScope, workload: DiagnosedObject): Promise<InferredFault[]> {
  let triggers: WorkloadTrigger[];
  try {
    triggers = triggersOf(workload).filter(({ paused }) => !paused);
  } catch (error) {
    return [unreadable(scope, workload, messageOf(error))];
  }
  const events = triggers.length > 0 ? await scope.eventsOf(workload) : [];
  const faults: InferredFault[] = [];
  for (const { source, container } of triggers) {
    const says = (reason: string, words: string) =>
      events.find((event) => event.reason === reason && event.message?.includes(words))?.message;
    const hasFired = isFromStream(container.image, source);
    const denial = says("PullDenied", ` ${formatStreamTag(source)};`);
    // The Event is for a caller who may not look into the tag's project.
    const isAbsent = async () =>
      says("TagNotFound", ` ${formatStreamTag(source)} `) ?? (!hasFired && isMissing(scope, source));
    const fault = denial ? pullDenied(workload, denial) : (await isAbsent()) && tagNotFound(workload, source);
    if (fault) faults.push(fault);
    if (fault && !hasFired) scope.placeholders.push(container.image ?? "");
  }
  return faults;
}

async function isMissing({ reader }: DiagnosisScope, { project, stream, tag }: StreamTag): Promise<boolean> {
  return (await reader.find(ImageStreamTags, { namespace: project, name: `${stream}:${tag}` })) === null;
}

function pullDenied(about: DiagnosedObject, message: string): InferredFault {
  return {
    about,
    cause: "auth-failed",
    says: `the service account of ${argumentFor(about)} may not pull the tag that its trigger follows`,
    evidence: [message],
    advice: "An admin of the tag's project can allow it.",
    fix: /oc policy add-role-to-user [\w:-]+ [\w:.-]+ -n [\w-]+/.exec(message)?.[0],
  };
}

function tagNotFound(about: DiagnosedObject, source: StreamTag): InferredFault {
  return {
    about,
    cause: "tag-not-found",
    says: `the tag that the trigger of ${argumentFor(about)} follows does not exist, so there is no image to roll out`,
    image: `${INTERNAL_REGISTRY}/${formatStreamTag(source)}`,
    evidence: [`the tag ${formatStreamTag(source)} does not exist`],
    fix: sh`oc -n ${source.project} get imagestreams`,
  };
}

function unreadable(scope: DiagnosisScope, about: DiagnosedObject, problem: string): InferredFault {
  return {
    about,
    cause: "invalid-reference",
    says: `the image triggers of ${argumentFor(about)} cannot be read, so none of them fires`,
    evidence: [`${TRIGGERS_ANNOTATION}: ${problem}`],
    advice: "Correct the annotation, or have oc set triggers write it.",
    fix: sh`${scope.clientFor(about)} edit ${argumentFor(about)}`,
  };
}
