import type { PersistentVolume, PersistentVolumeClaim, Pod } from "kubernetes-types/core/v1.js";
import { keyOf } from "#core/kinds/objects";
import { sh } from "#core/support/shell";
import { argumentFor, type Dossier, isOwnedBy } from "./dossier.ts";
import { followPods, podsIn } from "./follow-pods.ts";
import { isTroubled } from "./health.ts";

/** Where OpenShift and Berth, and where plain Kubernetes, run the pods that empty a volume. */
const RECYCLER_NAMESPACES = ["openshift-infra", "default"];

export async function followClaim(dossier: Dossier, claim: PersistentVolumeClaim): Promise<void> {
  if (!isTroubled("PersistentVolumeClaim", claim)) return;
  const { namespace, name } = keyOf(claim);
  const latest = (await dossier.eventsOf(claim)).at(-1);
  if (latest?.reason === "WaitForFirstConsumer" || latest?.reason === "WaitForPodScheduled") {
    // It gets a volume when a pod that uses it gets a node. With no such pod, nothing is wrong.
    const uses = ({ spec }: Pod) => spec?.volumes?.some((one) => one.persistentVolumeClaim?.claimName === name);
    if (!(await followPods(dossier, (await podsIn(dossier, namespace)).filter(uses)))) return;
  }
  await dossier.addWithEvents(claim);
  dossier.remarks.push({
    about: claim,
    cause: "volume-mount",
    symptom: true,
    says: claim.status?.phase === "Lost" ? "the claim has lost its volume" : "the claim has no volume",
    evidence: latest ? [`${latest.reason}: ${latest.message}`] : [],
  });
}

export async function followVolume(dossier: Dossier, volume: PersistentVolume): Promise<void> {
  if (!isTroubled("PersistentVolume", volume)) return;
  const isRecycled = volume.spec?.persistentVolumeReclaimPolicy === "Recycle";
  if (isRecycled) {
    const pods = await Promise.all(RECYCLER_NAMESPACES.map((namespace) => podsIn(dossier, namespace)));
    const recycles = (pod: Pod) => isOwnedBy(pod, volume) || keyOf(pod).name === `recycler-for-${keyOf(volume).name}`;
    await followPods(dossier, pods.flat().filter(recycles).filter(isMeantToRun));
    // That its pod exited says less than that the volume was not emptied.
    dossier.remarks.length = 0;
  }
  const warning = (await dossier.addWithEvents(volume)).findLast(({ type }) => type === "Warning");
  dossier.remarks.push({
    about: volume,
    cause: isRecycled ? "recycle-failed" : "unknown",
    symptom: true,
    says: `the volume was released, and has not been ${isRecycled ? "recycled" : "deleted"}`,
    evidence: [volume.status?.message ?? warning?.message ?? []].flat(),
    advice: "See what the volume's controller says.",
    fix: sh`${dossier.client} describe ${argumentFor(volume)}`,
  });
}

/** Berth keeps Kubernetes' own recycler from running with a gate. */
export function isMeantToRun({ spec }: Pod): boolean {
  return !spec?.schedulingGates?.some(({ name }) => name.startsWith("berth.dev/"));
}
