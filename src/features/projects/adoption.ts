import type { Namespace } from "kubernetes-types/core/v1.js";
import { BUILD_CACHE_NAMESPACE } from "#core/images/build-cache";
import { ADOPTED_FROM, isProject, PLATFORM_PROJECT, PROJECT_LABEL, SHARED_PROJECT } from "#core/images/projects";
import { type ProjectKey, transferProject } from "#core/images/repositories";
import { Namespaces, RoleBindings } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import type { Store, Tx } from "#core/store/store";
import { fingerprint } from "#core/support/cache";
import type { Log } from "#core/support/log";
import { namespaceTable } from "#runtime/api/namespaces";
import { FORMER_NAME, handOverAdvice } from "./hand-over.ts";
import { isLeftover } from "./leftovers.ts";
import { hasContent, moveProject, objectsIn } from "./move.ts";
import { copyOf } from "./namespace-copies.ts";
import { DEFAULT_BINDING } from "./project-controller.ts";
import { DESCRIPTION } from "./schemas.ts";
import { COPY } from "./stored-namespaces.ts";

/** Berth makes these namespaces in every cluster. */
const BERTHS_OWN = [PLATFORM_PROJECT, SHARED_PROJECT, BUILD_CACHE_NAMESPACE];

/** The store whose projects become namespaces, and the cluster that gets them. */
export interface AdoptionOptions {
  store: Store;
  kube: KubeClient;
  log: Pick<Log, "warn">;
  inLocalCluster: boolean;
  /** The registry's names from the configuration. */
  aliases: readonly string[];
}

/**
 * Makes each project that this cluster does not have into a namespace. A name proves nothing, so a project whose name
 * is someone else's gets another. It can be interrupted, and replicas may run it at once.
 */
export async function adoptStoredNamespaces(options: AdoptionOptions): Promise<void> {
  const { store, kube } = options;
  const projects = await namespaceTable.list(store.db);
  const existing = new Map((await kube.list(Namespaces)).items.map((one) => [keyOf(one).name, one]));
  for (const project of projects) {
    const namesake = existing.get(keyOf(project).name);
    if (!project.metadata?.annotations?.[COPY]) await adopt(options, project);
    else if (namesake && (await wasReplaced(store, project, namesake))) await rename(options, project, namesake);
  }
}

async function adopt(options: AdoptionOptions, project: Namespace): Promise<void> {
  const { store, kube } = options;
  const { name = "", uid = "", labels, annotations } = project.metadata ?? {};
  let namespace = await ensureNamespace(kube, { name, labels, annotations: { ...annotations, [ADOPTED_FROM]: uid } });
  if (!standsFor(namespace, project)) {
    if (!(await isBerthsOwn(options, namespace))) return rename(options, project, namespace);
    namespace = await kube.patch(Namespaces, { name }, { metadata: { annotations: { [ADOPTED_FROM]: uid } } });
  }
  await replaceProject(store, project, namespace, (tx) => transferProject(tx, uid, projectKeyOf(namespace)));
}

/** Leaves the project's name to `namesake`, and moves what it has to a new namespace in which nobody has a role. */
async function rename(options: AdoptionOptions, project: Namespace, namesake: Namespace): Promise<void> {
  const { store, kube, log, aliases } = options;
  const from = projectKeyOf(project);
  if (!(await hasContent(store.db, from))) return replaceProject(store, project, namesake);
  let renamed: Namespace;
  let attempt = 0;
  do {
    const name = `adopted-${from.project.slice(0, 46)}-${fingerprint([from.projectUid, attempt++]).slice(0, 8)}`;
    // None of the project's own labels or annotations, from which a cluster's tools may give access.
    const labels = { [PROJECT_LABEL]: "true", [FORMER_NAME]: from.project };
    const annotations = { [ADOPTED_FROM]: from.projectUid, [DESCRIPTION]: handOverAdvice(from.project, name) };
    renamed = await ensureNamespace(kube, { name, labels, annotations });
  } while (!standsFor(renamed, project) || renamed.metadata?.deletionTimestamp);
  await replaceProject(store, project, namesake, async (tx) => {
    await moveProject(tx, from, projectKeyOf(renamed), aliases);
    await namespaceTable.put(tx, copyOf(renamed));
  });
  log.warn(handOverAdvice(from.project, keyOf(renamed).name));
}

/** Does the work, and stores a copy of the namespace in the project's place, unless another replica has done so. */
function replaceProject(store: Store, project: Namespace, namespace: Namespace, work?: (tx: Tx) => Promise<void>) {
  return store.write(async (tx) => {
    const current = await namespaceTable.get(tx.db, keyOf(project));
    if (current?.metadata?.resourceVersion !== project.metadata?.resourceVersion) return;
    await work?.(tx);
    await namespaceTable.put(tx, copyOf(namespace));
  });
}

async function ensureNamespace(kube: KubeClient, metadata: Namespace["metadata"]): Promise<Namespace> {
  const created = await kube.create(Namespaces, { metadata }).catch(ignore("AlreadyExists"));
  return created ?? kube.get(Namespaces, keyOf({ metadata }));
}

function standsFor({ metadata }: Namespace, project: Namespace): boolean {
  return [metadata?.uid, metadata?.annotations?.[ADOPTED_FROM]].includes(projectKeyOf(project).projectUid);
}

/** The local cluster's `default` counts too, until someone is given a role there. */
async function isBerthsOwn({ kube, inLocalCluster }: AdoptionOptions, namespace: Namespace): Promise<boolean> {
  const { name } = keyOf(namespace);
  if (name !== "default" || !inLocalCluster) return BERTHS_OWN.includes(name) && isProject(namespace);
  return (await kube.list(RoleBindings, { namespace: name, labelSelector: `!${DEFAULT_BINDING}` })).items.length === 0;
}

/** A restored store may have a project that was deleted after the backup, and whose name has been taken again. */
async function wasReplaced({ db }: Store, copy: Namespace, namesake: Namespace): Promise<boolean> {
  const { name } = keyOf(copy);
  if (copy.metadata?.uid === namesake.metadata?.uid || BERTHS_OWN.includes(name)) return false;
  return (await objectsIn(db, name)).some((object) => isLeftover(object, namesake));
}

function projectKeyOf({ metadata }: Namespace): ProjectKey {
  return { project: metadata?.name ?? "", projectUid: metadata?.uid ?? "" };
}
