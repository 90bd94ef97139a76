/** The project of Berth's own images. Everything in it is held permanently. */
export const PLATFORM_PROJECT = "berth-system";

/** The project whose image streams and templates everyone may use. */
export const SHARED_PROJECT = "openshift";

/** The label that makes a namespace a project. */
export const PROJECT_LABEL = "berth.dev/project";

export function isProject(namespace: { metadata?: { labels?: Record<string, string> } } | undefined): boolean {
  return namespace?.metadata?.labels?.[PROJECT_LABEL] !== undefined;
}

/** Why nothing of Berth's can be put in a namespace. */
export function notAProject(name: string): string {
  return `${name} is not a project; a cluster admin can make it one: kubectl label namespace ${name} ${PROJECT_LABEL}=true`;
}

/** The annotation with a project's former UID, on a namespace adopted from a lone server or an earlier cluster. */
export const ADOPTED_FROM = "berth.dev/adopted-from";

/** The namespaces that the local cluster does not make into projects. */
export function isSystemNamespace(name: string): boolean {
  return name.startsWith("kube-") || name.startsWith("openshift-");
}
