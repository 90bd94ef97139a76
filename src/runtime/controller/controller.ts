import { type KubeObject, keyOf, type ObjectKey } from "#core/kinds/objects";
import type { Informer } from "#core/kube/informer";
import { type Reconcile, WorkQueue } from "#core/kube/work-queue";
import type { Log } from "#core/support/log";

/** Queues the keys that each change concerns, until the signal aborts. It resolves once its cache is filled. */
export type Watch = (enqueue: (key: ObjectKey) => void, signal: AbortSignal) => Promise<unknown>;

/** `reconcile` runs for each key that a watch queues, once all the watches have filled their caches. */
export interface Controller {
  /** Its name in logs and metrics. */
  name: string;
  watches: Watch[];
  reconcile: Reconcile;
  concurrency?: number;
}

/** What a controller runs in. It stops with `signal`, and until then its queue is among the measured `queues`. */
export interface ControllerScope {
  log: Log;
  signal: AbortSignal;
  queues?: Set<WorkQueue>;
}

export function startController({ log, signal, queues }: ControllerScope, controller: Controller): WorkQueue {
  const { name, watches, reconcile, concurrency } = controller;
  const queue = new WorkQueue((key) => synced.then(() => reconcile(key)), { name, concurrency, log, signal });
  const synced: Promise<unknown> = Promise.all(watches.map((start) => start((key) => queue.add(key), signal)));
  if (!signal.aborted) queues?.add(queue);
  signal.addEventListener("abort", () => queues?.delete(queue));
  return queue;
}

/** Watches a resource of the cluster or a table of the store. By default a change concerns the object itself. */
export function watch<T extends KubeObject>(
  informer: Informer<T>,
  keysOf: (object: T, gone: boolean) => ObjectKey | ObjectKey[] | false | undefined = keyOf,
): Watch {
  return (enqueue, signal) => {
    informer.onChange((object, gone) => {
      for (const key of [keysOf(object, gone) || []].flat()) enqueue(key);
    }, signal);
    return informer.synced;
  };
}
