import type { KubeObject } from "#core/kinds/objects";

// The labels and annotations are OpenShift's: `oc` finds builds and their pods by them.

/** Both a label and, since a label may be too short for the name, an annotation. */
export const CONFIG_NAME = "openshift.io/build-config.name";
export const OLD_CONFIG_LABEL = "buildconfig";
export const POLICY_LABEL = "openshift.io/build.start-policy";
export const NUMBER = "openshift.io/build.number";
export const POD_NAME = "openshift.io/build.pod-name";
/** On a build's pod. */
export const BUILD_NAME = "openshift.io/build.name";
export const CLONE_OF = "openshift.io/build.clone-of";
export const PAUSED = "openshift.io/build-config.paused";

export function buildName(config: string, number: number): string {
  return `${config}-${number}`;
}

export function podNameOf({ metadata }: KubeObject): string {
  return `${metadata?.name}-build`;
}

export function buildNameOfPod(pod: string): string | undefined {
  return /^(.+)-build$/.exec(pod)?.[1];
}

/** An applied Build may have any text in its annotation, or have its number only in its name. */
export function numberOf({ metadata }: KubeObject): number {
  const annotated = metadata?.annotations?.[NUMBER]?.match(/^\d{1,9}$/)?.[0];
  return Number(annotated ?? metadata?.name?.match(/-(\d{1,9})$/)?.[1] ?? 0);
}

export function asLabelValue(name: string): string {
  return name.slice(0, 63).replace(/[.-]+$/, "");
}
