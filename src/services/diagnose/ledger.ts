import { LRUCache } from "lru-cache";
import type { Verdict } from "./classify.ts";
import type { Cause, ObjectName } from "./finding.ts";
import type { Stage } from "./rules/rule.ts";

/** When something was seen. Times compare only on the same clock; otherwise the order of the input decides. */
export interface Moment {
  order: number;
  clock?: string;
  time?: number;
}

/** Who said it: an event, an object's status, a row of a list, a log, a command run by hand, bare output, or a person. */
export type Source = "event" | "status" | "row" | "log" | "command" | "loose" | "prose";

interface Observation {
  source: Source;
  text: string;
  moment: Moment;
  object?: ObjectName;
  image?: string;
}

export interface Fault extends Observation, Verdict {
  /** The image that the input spoke of last, for an error that names none. */
  nearImage?: string;
  /** The image is the sandbox's. */
  sandbox?: boolean;
  /** The words may be about something else than a pod, or about an attempt that was not the last. */
  doubtful?: boolean;
  /** A container printed it. */
  ownOutput?: boolean;
}

/** A pod got past a stage. Past "run", it is ready. */
export interface Progress extends Observation {
  passed: Stage;
  /** It speaks for the pod only if no other container's status says otherwise. */
  ofOneContainer?: boolean;
}

/** Facts that are no fault, but may explain one. */
export type Hint =
  | { is: "asked"; image: string; object?: ObjectName }
  | { is: "mentioned"; image: string }
  | { is: "tag"; tag: string; repository?: string }
  | { is: "running"; image: string; node?: string }
  | { is: "exit"; code: number; object?: ObjectName }
  | { is: "pull secret"; name: string }
  | { is: "openshift" };

const MAX_FAULTS_OF_A_KIND = 200;
const MAX_PROGRESS = 2000;
const MAX_HINTS_OF_A_KIND = 1000;
const MAX_TROUBLED_NAMES = 20_000;

/** All that is kept of an input. Repeats are folded and the oldest give way, so it is small whatever the input's size. */
export class Ledger {
  readonly #faults = new Shelves<Fault>(MAX_FAULTS_OF_A_KIND);
  readonly #progress = new Shelves<Progress>(MAX_PROGRESS);
  readonly #hints = new Shelves<Hint>(MAX_HINTS_OF_A_KIND);
  /** The images and objects that faults have named. */
  readonly #troubled = new Set<string>();

  get faults(): Fault[] {
    return this.#faults.all().sort(inOrder);
  }

  get progress(): Progress[] {
    return this.#progress.all().sort(inOrder);
  }

  /** There were more faults than are kept. */
  get overflowed(): boolean {
    return this.#faults.overflowed;
  }

  hints<Kind extends Hint["is"]>(kind: Kind): Extract<Hint, { is: Kind }>[] {
    return this.#hints.on(kind).filter((hint): hint is Extract<Hint, { is: Kind }> => hint.is === kind);
  }

  addFault(fault: Fault): void {
    const kept = this.#faults.put(
      fault.says,
      keyOf(fault, `${fault.sandbox} ${fault.doubtful} ${fault.ownOutput}`),
      fault,
    );
    renew(kept, fault);
    if (this.#troubled.size > MAX_TROUBLED_NAMES) this.#troubled.clear();
    for (const name of namesOf(kept)) this.#troubled.add(name);
  }

  addProgress(progress: Progress): void {
    // In a long log, the successes of healthy pods must not crowd out the one that ends a fault.
    const shelf = namesOf(progress).some((name) => this.#troubled.has(name)) ? "troubled" : "healthy";
    renew(this.#progress.put(shelf, keyOf(progress, progress.passed), progress), progress);
  }

  addHint(hint: Hint): void {
    this.#hints.put(hint.is, JSON.stringify(hint), hint);
  }
}

/** Values by key, on shelves of a fixed size. A full shelf drops what was seen longest ago. */
class Shelves<T extends object> {
  readonly #shelves = new Map<string, LRUCache<string, T>>();
  readonly #size: number;
  overflowed = false;

  constructor(size: number) {
    this.#size = size;
  }

  /** Returns what is kept under the key: the first value that was put there. */
  put(name: string, key: string, value: T): T {
    const shelf = this.#shelves.get(name) ?? new LRUCache({ max: this.#size });
    this.#shelves.set(name, shelf);
    const known = shelf.get(key);
    if (known) return known;
    this.overflowed ||= shelf.size === this.#size;
    // A slice of a string would hold the whole block of input that it was cut from in memory.
    const copy = structuredClone(value);
    shelf.set(key, copy);
    return copy;
  }

  on(name: string): T[] {
    return [...(this.#shelves.get(name)?.values() ?? [])].reverse();
  }

  all(): T[] {
    return [...this.#shelves.keys()].flatMap((name) => this.on(name));
  }
}

export function isLater(a: Moment, b: Moment): boolean {
  const gap = a.clock === b.clock ? (a.time ?? 0) - (b.time ?? 0) : 0;
  return gap ? gap > 0 : a.order > b.order;
}

function inOrder(a: Observation, b: Observation): number {
  return a.moment.order - b.moment.order;
}

function keyOf({ source, object, image }: Observation, what: string): string {
  return JSON.stringify([what, source, object?.kind, object?.namespace, object?.name, image]);
}

function namesOf({ image, object }: Observation): string[] {
  return [image, object?.name].flatMap((name) => name ?? []);
}

function renew(kept: Observation, { moment }: Observation): void {
  if (isLater(moment, kept.moment)) kept.moment = moment;
}

/** One root cause and all that follows from it. */
export interface Story {
  cause: Cause;
  says: string;
  likely: boolean;
  image?: string;
  /** The faults that show the cause. */
  roots: [Fault, ...Fault[]];
  symptoms: Fault[];
  /** The full name of the image that a short name seems to mean. */
  elsewhere?: string;
}
