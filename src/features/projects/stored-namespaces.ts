import type { Namespace } from "kubernetes-types/core/v1.js";
import { PROJECT_LABEL } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import { readRevisions } from "#core/store/objects";
import { ReadCache } from "#core/store/read-cache";
import type { Store, Tx } from "#core/store/store";
import { storedGrants } from "#features/users/stored-policy";
import { forbidden } from "#runtime/api/errors";
import { namespaceTable } from "#runtime/api/namespaces";
import { type Call, type Resource, systemCall } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { EVERYTHING } from "#runtime/api/selectors";
import { StoredObjects } from "#runtime/api/stored-objects";
import { ago } from "#runtime/api/views";
import { followChanges } from "#runtime/controller/change-feed";
import type { FindNamespace } from "#runtime/controller/context";
import type { DeletionGuard, NamespaceStorage } from "./namespace-storage.ts";
import { namespaceFields, namespaceNameProblem } from "./schemas.ts";

// With no cluster, namespaces live in the store.

/** Marks a stored namespace that only stands for one of a cluster. */
export const COPY = "berth.dev/copy-of-cluster";

/** A kind whose objects go when their namespace does. */
export interface NamespaceContent {
  removeAllIn(tx: Tx, call: Call): Promise<void>;
}

export function storedNamespaceFinder(store: Store): FindNamespace {
  const cache = new ReadCache<Namespace>(store, 1024 * 1024);
  return (name) =>
    cache.get(name, async (db) => {
      const value = await namespaceTable.get(db, { name });
      return value && { value, topics: [namespaceTable.topic] };
    });
}

export function storedNamespaces(
  store: Store,
  contents: () => NamespaceContent[],
  guard: DeletionGuard,
): StoredObjects<Namespace> & NamespaceStorage {
  const context = { store, findNamespace: storedNamespaceFinder(store) };
  const objects = new StoredObjects<Namespace>(Namespaces, context, {
    nameProblem: namespaceNameProblem,
    prepare: ({ metadata, ...rest }) => ({
      ...rest,
      metadata: { ...metadata, labels: { ...metadata?.labels, [PROJECT_LABEL]: "true" } },
      spec: {},
      status: { phase: "Active" },
    }),
    async beforeDelete(namespace, call) {
      await guard(namespace, call);
      if (namespace.metadata?.annotations?.[COPY]) {
        throw forbidden(Namespaces, call.name, "it belongs to a cluster, which this server is not attached to now");
      }
      if (call.dryRun) return;
      for (const content of contents()) if (content instanceof StoredObjects) await empty(content, call);
    },
    async onRemove(tx, _, call) {
      if (call.dryRun) return;
      for (const content of contents()) await content.removeAllIn(tx, { ...call, namespace: call.name });
    },
  });
  return Object.assign(objects, { accessChanges: (signal: AbortSignal) => grantChanges(store, signal) });
}

/** Deletes a namespace's objects one by one, so that its own transaction has only those left that came or stayed. */
async function empty(content: StoredObjects<KubeObject>, deletion: Call): Promise<void> {
  const call = { ...deletion, namespace: deletion.name, metadataOnly: true, warn: () => undefined };
  for (const object of (await content.list(call, { selector: EVERYTHING })).items)
    await content.delete({ ...call, ...keyOf(object) }, {}).catch(ignore("NotFound"));
}

/** The project of each grant that changes. With no cluster, nothing else opens or closes one to a caller. */
async function* grantChanges(store: Store, signal: AbortSignal): AsyncGenerator<string | undefined> {
  const { latest } = await readRevisions(store.db);
  // A grant may have changed since the caller last asked, and before that revision.
  yield undefined;
  for await (const { type, object } of followChanges(store, storedGrants, latest, signal)) {
    if (type !== "BOOKMARK") yield object.spec.project;
  }
}

export function namespaceResource(storage: StoredObjects<Namespace>): Resource<Namespace> {
  return {
    type: Namespaces,
    schema: kindSchema("A scope for names.", namespaceFields) as Resource<Namespace>["schema"],
    storage,
    shortNames: ["ns"],
    // As in Kubernetes, a namespace counts as being in itself.
    requires: (action) => ({ ...action, namespace: action.name }),
    columns: [
      { name: "Status", cell: ({ status }) => status?.phase ?? "" },
      { name: "Created", cell: ({ metadata }) => ago(metadata?.creationTimestamp) },
    ],
  };
}

export async function ensureDefaultNamespace(namespaces: StoredObjects<Namespace>): Promise<void> {
  await namespaces.create(systemCall(), { metadata: { name: "default" } }).catch(ignore("AlreadyExists"));
}
