import type { ReplicationController } from "kubernetes-types/core/v1.js";
import { sameJson } from "#core/support/json";
import type { Journal, RolloutLogEntry } from "./journal.ts";
import { ANNOTATIONS } from "./names.ts";
import { lastGoodOf, type Revision, type RolloutPhase, withReplicas } from "./revision.ts";
import type { LogSource, RolloutAction, RolloutSituation } from "./situation.ts";

const MAX_LOG_ENTRIES = 60;
const MAX_TEXT_LENGTH = 1000;

/** Gathers one step's changes to a revision, so that its size, phase and journal change in a single write. */
export class RevisionDraft {
  readonly revision: Revision;
  readonly situation: RolloutSituation;
  /** The step's own copy, to be changed in place. */
  readonly journal: Journal;
  readonly annotations: Record<string, string>;
  /** The log whose end is to be kept with the revision. */
  quoting: LogSource | undefined;
  #replicas: number;
  readonly #before: RolloutAction[] = [];
  readonly #after: RolloutAction[] = [];

  constructor(revision: Revision, situation: RolloutSituation) {
    this.revision = revision;
    this.situation = situation;
    this.journal = structuredClone(revision.journal);
    this.annotations = { ...revision.rc.metadata?.annotations };
    this.#replicas = revision.replicas;
  }

  /** The number of pods that the config wants now, which may change during a rollout. */
  get wanted(): number {
    return this.situation.config.spec.replicas ?? 0;
  }

  /** The other revisions, oldest first. */
  get others(): Revision[] {
    return this.situation.revisions.filter(({ name }) => name !== this.revision.name);
  }

  enter(phase: RolloutPhase): void {
    this.annotations[ANNOTATIONS.phase] = phase;
    this.journal.waiting = undefined;
    if (phase === "Running") this.annotations[ANNOTATIONS.desiredReplicas] = String(this.wanted);
    else delete this.annotations[ANNOTATIONS.desiredReplicas];
  }

  /** Adds an entry to the rollout's log, which `oc logs` shows. */
  log(text: string, pod?: RolloutLogEntry["pod"]): void {
    const entry = { at: this.situation.now, text: shortened(text), pod };
    this.journal.story = [...this.journal.story, entry].slice(-MAX_LOG_ENTRIES);
    this.journal.told++;
  }

  /** Adds an entry to the rollout's log, and records an Event. */
  recordEvent(type: "Normal" | "Warning", reason: string, text: string): void {
    this.log(text);
    this.#after.push({ do: "announce", type, reason, message: shortened(text) });
  }

  /** Adds an action to run before the revision is written. It may run again if that write is lost. */
  first(action: RolloutAction): void {
    this.#before.push(action);
  }

  scale(revision: Revision, replicas: number): void {
    if (replicas === revision.replicas) return;
    if (revision === this.revision) this.#replicas = replicas;
    else this.first({ do: "updateRevision", rc: withReplicas(revision.rc, replicas) });
    this.log(`Scaling ${revision.name} ${this.#wordsFor(revision.replicas, replicas)}`);
    this.journal.scaledAt = this.situation.now;
    this.noteProgress();
  }

  /** Gives the rollout a fresh time-out. The deadline moves by the time spent waiting. */
  noteProgress(): void {
    const { journal, situation } = this;
    if (journal.waiting) journal.startedAt += situation.now - journal.waiting.since;
    journal.waiting = undefined;
    journal.advancedAt = situation.now;
  }

  get actions(): RolloutAction[] {
    const { rc, journal, replicas } = this.revision;
    const isChanged =
      this.#replicas !== replicas ||
      !sameJson(this.journal, journal) ||
      !sameJson(this.annotations, rc.metadata?.annotations);
    if (!isChanged) return this.#before;
    const write: RolloutAction = rc.metadata?.uid
      ? { do: "updateRevision", rc: this.#rewritten(), quoting: this.quoting }
      : { do: "createRevision", rc: this.#rewritten() };
    return [...this.#before, write, ...this.#after];
  }

  /** OpenShift's words, since scripts wait for them. */
  #wordsFor(from: number, to: number): string {
    const isRolling = this.revision.spec.strategy?.type !== "Recreate" && lastGoodOf(this.others) !== undefined;
    if (isRolling) return `${to > from ? "up" : "down"} to ${to}`;
    return to === 0 ? "down to zero" : `to ${to}`;
  }

  #rewritten(): ReplicationController {
    const { rc } = this.revision;
    const annotations = { ...this.annotations, [ANNOTATIONS.journal]: JSON.stringify(this.journal) };
    return { ...withReplicas(rc, this.#replicas), metadata: { ...rc.metadata, annotations } };
  }
}

export function shortened(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}...` : text;
}
