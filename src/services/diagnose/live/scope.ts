import type { Event, Pod } from "kubernetes-types/core/v1.js";
import { Events } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { compareText } from "#core/support/collections";
import type { ClientCommand, Finding, ObjectName } from "../finding.ts";
import { isKind, wordFor } from "./kinds.ts";
import type { ClusterReader } from "./reader.ts";

/** A fault that is inferred from the state of objects, where no message states it. */
export interface InferredFault extends Pick<Finding, "cause" | "evidence">, Partial<Pick<Finding, "advice" | "fix">> {
  about: KubeObject;
  /** A clause in plain words. */
  says: string;
  image?: string | null;
  /** Marks the effect of a deeper cause, which is reported only if no deeper one is found. */
  symptom?: true;
}

/** The objects, events and inferred faults that relate to one object. It stays empty if that object is healthy. */
export class DiagnosisScope {
  readonly reader: ClusterReader;
  readonly subject: KubeObject;
  /** The objects and events to pass to `diagnoseObjects`. */
  readonly objects: KubeObject[] = [];
  /** Ordered from the deepest cause to the last symptom. */
  readonly faults: InferredFault[] = [];
  /** The unhealthy pods. */
  readonly pods: Pod[] = [];
  /** The images that stand in a template only until a trigger, which cannot fire, replaces them. */
  readonly placeholders: string[] = [];
  /** What a person would edit to change those pods. */
  workload: KubeObject | undefined;

  constructor(reader: ClusterReader, subject: KubeObject) {
    this.reader = reader;
    this.subject = subject;
  }

  get isEmpty(): boolean {
    return this.objects.length === 0 && this.faults.length === 0;
  }

  /** `oc` if any object shows the cluster to be OpenShift, else `kubectl`. */
  get client(): ClientCommand {
    const isOpenShift = ({ apiVersion, metadata }: KubeObject) =>
      apiVersion?.includes(".openshift.io/") || metadata?.annotations?.["openshift.io/scc"];
    return [this.subject, ...this.objects].some(isOpenShift) ? "oc" : "kubectl";
  }

  /** The words that start a command about an object. */
  clientFor({ metadata }: KubeObject): string[] {
    return metadata?.namespace ? [this.client, "-n", metadata.namespace] : [this.client];
  }

  /** An object's events, oldest first, without those of an earlier object of the same name. */
  async eventsOf({ metadata }: KubeObject): Promise<Event[]> {
    const events = await this.reader.list(Events, { namespace: metadata?.namespace ?? "default" });
    const timeOf = (event: Event) => event.lastTimestamp ?? event.eventTime ?? "";
    return (events ?? [])
      .filter(({ involvedObject }) => involvedObject.uid === metadata?.uid)
      .sort((a, b) => compareText(timeOf(a), timeOf(b)));
  }

  async addWithEvents(object: KubeObject): Promise<Event[]> {
    const events = await this.eventsOf(object);
    this.objects.push(object, ...events);
    return events;
  }
}

export function nameOf(object: KubeObject): ObjectName {
  const { namespace, name } = keyOf(object);
  return { kind: object.kind ?? "", name, ...(namespace && { namespace }) };
}

/** An object's name on a command line, such as `dc/web`. */
export function argumentFor({ kind = "", metadata }: KubeObject): string {
  return `${isKind(kind) ? wordFor(kind) : kind.toLowerCase()}/${metadata?.name}`;
}

export function isOwnedBy({ metadata }: KubeObject, owner: KubeObject): boolean {
  return metadata?.ownerReferences?.some(({ uid }) => uid === owner.metadata?.uid) ?? false;
}

export function newestFirst<T extends KubeObject>(objects: T[]): T[] {
  // Timestamps have whole seconds. Builds and revisions of the same second differ in the number in their names.
  const order = ({ metadata }: T) => `${metadata?.creationTimestamp} ${metadata?.name?.padStart(253)}`;
  return objects.toSorted((a, b) => compareText(order(b), order(a)));
}
