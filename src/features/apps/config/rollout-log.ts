import { Pods, ReplicationControllers } from "#core/kinds/kubernetes";
import { keyOf, pathOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { messageOf } from "#core/support/errors";
import { pauseUnlessAborted } from "#core/support/wait";
import { isTrue, wholeNumber } from "#runtime/api/query";
import type { Call } from "#runtime/api/resource";
import type { RolloutLogEntry } from "../rollout/journal.ts";
import { ANNOTATIONS, TASK_OF } from "../rollout/names.ts";
import { labelValue } from "../rollout/naming.ts";
import { hasEnded, hookNameOf, taskContainerOf, tasksIn } from "../rollout/pods.ts";
import { isOver, type Revision, readRevision } from "../rollout/revision.ts";

const POLL_MS = 200;

type TaskPod = NonNullable<RolloutLogEntry["pod"]>;

/** What a deployer pod's log would have been: a rollout's steps, with the output of its hooks between them. */
export async function rolloutLog(kube: KubeClient, revision: Revision, call: Call): Promise<AsyncIterable<string>> {
  const tailLines = call.query.has("tailLines") ? wholeNumber(call, "tailLines") : Number.POSITIVE_INFINITY;
  const log = new RolloutLog(kube, revision, call);
  return isTrue(call.query.get("follow")) ? log.follow() : lastLines(log.soFar(), tailLines);
}

class RolloutLog {
  readonly #kube: KubeClient;
  readonly #call: Call;
  readonly #podsShown = new Set<string | undefined>();
  #revision: Revision;
  #told = 0;
  /** The last restart of each pod whose output was shown, by UID. */
  readonly #restartsShown = new Map<string, number>();
  /** A pod that may have more output to show: it is yet to start, or it is restarted when it fails. */
  #pendingPod: TaskPod | undefined;

  constructor(kube: KubeClient, revision: Revision, call: Call) {
    this.#kube = kube;
    this.#revision = revision;
    this.#call = call;
  }

  async *soFar(): AsyncGenerator<string> {
    yield* this.#newEntries(false);
    yield* this.#ending();
  }

  async *follow(): AsyncGenerator<string> {
    while (this.#hasNewEntries || !isOver(this.#revision)) {
      if (this.#pendingPod) yield* this.#outputOf(this.#pendingPod, true);
      if (this.#hasNewEntries) yield* this.#newEntries(true);
      else if (!(await this.#refresh())) return;
    }
    yield* this.#ending();
  }

  get #hasNewEntries(): boolean {
    return this.#revision.journal.told !== this.#told;
  }

  get #isIdle(): boolean {
    return !this.#hasNewEntries && !isOver(this.#revision);
  }

  async *#newEntries(follow: boolean): AsyncGenerator<string> {
    const { story, told } = this.#revision.journal;
    const entries = story.slice(Math.max(0, story.length - (told - this.#told)));
    this.#told = told;
    for (const { at, text, pod } of entries) {
      const time = isTrue(this.#call.query.get("timestamps")) ? `${new Date(at).toISOString()} ` : "";
      yield `${time}--> ${text}\n`;
      if (pod) yield* this.#outputOf(pod, follow);
    }
  }

  async *#outputOf({ name, uid }: TaskPod, follow: boolean): AsyncGenerator<string> {
    const key = { namespace: this.#call.namespace, name };
    const find = () => this.#kube.find(Pods, key).then((pod) => tasksIn(pod ? [pod] : [])[0]);
    // A pod has no log until it starts, and meanwhile the rollout may add entries.
    let pod = await find();
    while (follow && pod?.status?.phase === "Pending" && this.#isIdle && (await this.#refresh())) pod = await find();
    const isOwn = pod?.metadata?.uid === uid && pod.metadata.labels?.[TASK_OF] === labelValue(this.#revision.name);
    const isPending = pod?.status?.phase === "Pending";
    const mayRestart = pod?.spec?.restartPolicy === "OnFailure" && !hasEnded(pod);
    this.#pendingPod = isOwn && (isPending || mayRestart) ? { name, uid } : undefined;
    if (!pod || !isOwn || isPending) return;

    const [shown, restarts] = [
      this.#restartsShown.get(uid) ?? -1,
      pod.status?.containerStatuses?.[0]?.restartCount ?? 0,
    ];
    if (restarts <= shown) return;
    this.#restartsShown.set(uid, restarts);
    // A node keeps the output of the last run only.
    for (let retry = Math.max(shown + 1, 1); retry <= restarts; retry++) {
      yield `--> ${hookNameOf(pod)}: Retrying hook pod (retry #${retry})\n`;
    }
    try {
      const options = { query: { follow, container: taskContainerOf(pod) }, signal: this.#call.signal };
      let last = "\n";
      for await (last of await this.#kube.stream(pathOf(Pods, key, "log"), options)) yield last;
      if (!last.endsWith("\n")) yield "\n";
      this.#podsShown.add(name);
    } catch (error) {
      yield `--> The log of ${name} cannot be read: ${messageOf(error)}\n`;
    }
  }

  *#ending(): Generator<string> {
    const { rc, name, phase, journal } = this.#revision;
    const lines = rc.metadata?.annotations?.[ANNOTATIONS.lastLogLines];
    if (journal.told === 0) yield `--> ${name} is ${phase}; Berth has no record of its rollout\n`;
    if (phase === "Failed" && lines && journal.failure && !this.#podsShown.has(journal.failure.pod)) {
      yield `--> The last lines of pod ${journal.failure.pod}:\n${lines.trimEnd()}\n`;
    }
  }

  /** Waits a moment and reads the revision again. Says whether there is still a revision and a reader. */
  async #refresh(): Promise<boolean> {
    await pauseUnlessAborted(POLL_MS, this.#call.signal);
    const rc = await this.#kube.find(ReplicationControllers, keyOf(this.#revision.rc));
    if (rc) this.#revision = readRevision(rc);
    return rc !== undefined && !this.#call.signal.aborted;
  }
}

async function* lastLines(pieces: AsyncIterable<string>, count: number): AsyncGenerator<string> {
  if (count === Number.POSITIVE_INFINITY) return yield* pieces;
  let kept = "";
  // A text that ends in a newline splits into one more part than it has lines.
  for await (const piece of pieces)
    kept = (kept + piece)
      .split("\n")
      .slice(-count - 1)
      .join("\n");
  yield kept;
}
