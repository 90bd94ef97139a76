import { once, setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import type { Namespace } from "kubernetes-types/core/v1.js";
import { keyOf, type WatchEvent } from "#core/kinds/objects";
import { pauseUnlessAborted } from "#core/support/wait";
import type { Call, WatchQuery } from "#runtime/api/resource";
import { type Authority, CACHE_MS } from "#runtime/auth/authority";
import type { NamespaceStorage } from "./namespace-storage.ts";
import { type Project, toProject } from "./schemas.ts";
import { visibleOf } from "./visibility.ts";

/** A change to a namespace, or a reason to ask again who may see one (or any). */
type WatchInput = WatchEvent<Namespace> | { type: "RECHECK"; name?: string };

/** The API server learns of a role binding a moment after a watch does, and an authority remembers a yes. */
const RECHECK_AFTER_MS = [200, CACHE_MS + 1000];

/** To its watcher, a project is also added when a role opens it, and deleted when the last such role goes. */
export async function* watchProjects(
  authority: Authority,
  namespaces: NamespaceStorage,
  call: Call,
  query: WatchQuery,
): AsyncGenerator<WatchEvent<Project>> {
  const visible = (candidates: Namespace[]) => visibleOf(authority, call.user, candidates);
  const nameOf = (namespace: Namespace) => keyOf(namespace).name;
  const { items, metadata } = await namespaces.list(call, { selector: query.selector });
  const known = new Map(items.map((namespace) => [nameOf(namespace), namespace]));
  const atStart = await visible(items);
  const shown = new Set(atStart.map(nameOf));
  if (!query.resourceVersion) yield* atStart.map((namespace) => event("ADDED", namespace));

  const resourceVersion = query.resourceVersion ?? metadata.resourceVersion;
  for await (const input of watchInputs(namespaces, call, { ...query, resourceVersion })) {
    if (input.type === "BOOKMARK") yield event(input.type, input.object);
    else if (input.type === "RECHECK") {
      // A project that is being deleted loses its role bindings first, but is not gone yet.
      const candidates = [...known.values()].filter(
        (one) => (!input.name || nameOf(one) === input.name) && !one.metadata?.deletionTimestamp,
      );
      const open = new Set(await visible(candidates));
      for (const one of candidates.filter((one) => open.has(one) !== shown.has(nameOf(one)))) {
        if (!shown.delete(nameOf(one))) shown.add(nameOf(one));
        yield event(open.has(one) ? "ADDED" : "DELETED", one);
      }
    } else {
      const { type, object } = input;
      const wasShown = shown.delete(nameOf(object));
      const isEnding = type === "DELETED" || object.metadata?.deletionTimestamp !== undefined;
      const isShown = (wasShown && isEnding) || (await visible([object])).length > 0;
      if (type === "DELETED") known.delete(nameOf(object));
      else known.set(nameOf(object), object);
      if (isShown && type !== "DELETED") shown.add(nameOf(object));
      if (isShown) yield event(type === "MODIFIED" && !wasShown ? "ADDED" : type, object);
      else if (wasShown) yield event("DELETED", object);
    }
  }
}

function event(type: WatchEvent<Project>["type"], namespace: Namespace): WatchEvent<Project> {
  return { type, object: toProject(namespace) };
}

/** Merges namespace events and access changes, until either ends. */
async function* watchInputs(namespaces: NamespaceStorage, call: Call, query: WatchQuery): AsyncGenerator<WatchInput> {
  const ending = new AbortController();
  const signal = AbortSignal.any([call.signal, ending.signal]);
  const merged = new PassThrough({ objectMode: true });

  async function forwardEvents(): Promise<void> {
    for await (const change of namespaces.watch({ ...call, signal }, query)) {
      if (!merged.write(change)) await once(merged, "drain", { signal });
    }
  }
  /** The rechecks that wait in `merged`, so that a slow watcher has one for each project at most. */
  const due = new Set<string | undefined>();
  async function recheckLater(name: string | undefined, ms: number): Promise<void> {
    await pauseUnlessAborted(ms, signal);
    if (signal.aborted || due.has(name)) return;
    due.add(name);
    merged.write({ type: "RECHECK", name });
  }
  async function forwardAccessChanges(): Promise<void> {
    for await (const name of namespaces.accessChanges(signal)) {
      for (const ms of RECHECK_AFTER_MS) void recheckLater(name, ms);
    }
  }

  setMaxListeners(0, signal);
  Promise.race([forwardEvents(), forwardAccessChanges()])
    .finally(() => ending.abort())
    .then(
      () => merged.end(),
      (error) => merged.destroy(error),
    );
  try {
    for await (const input of merged as AsyncIterable<WatchInput>) {
      if (input.type === "RECHECK") due.delete(input.name);
      yield input;
    }
  } finally {
    ending.abort();
  }
}
