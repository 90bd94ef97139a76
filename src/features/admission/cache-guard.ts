import type { Pod } from "kubernetes-types/core/v1.js";
import { formatPulled, type LocalReference } from "#core/images/registry-names";
import { StatusError } from "#core/kinds/status";
import { ReadCache } from "#core/store/read-cache";
import type { Context } from "#runtime/controller/context";
import { projectUidOf } from "#services/streams/repositories";
import { outsideRepositoryOf } from "./cached-images.ts";
import { findInRegistry } from "./names/own-registry.ts";
import { type ImageSlot, imagesOf, newImagesOf } from "./pod-images.ts";
import { FORCED_PULLS, forcedPullsOf, isGuarded, pullHistories } from "./pull-history.ts";

const CACHE_BYTES = 1024 * 1024;

/** Makes a pod ask the registry wherever a node's copy of its image may be another project's. */
export class CacheGuard {
  readonly #context: Context;
  readonly #kubeletsVerify: boolean;
  readonly #answers: ReadCache<boolean>;

  /** With `kubeletsVerify`, the nodes themselves guard the images of other registries. */
  constructor(context: Context, kubeletsVerify: boolean) {
    this.#context = context;
    this.#kubeletsVerify = kubeletsVerify;
    this.#answers = new ReadCache(context.store, CACHE_BYTES);
  }

  /** Sets the pull policy, in place, of the containers and volumes that a write adds. */
  async complete(namespace: string, pod: Pod, before: Pod | undefined): Promise<void> {
    const earlier = imagesOf(before?.spec).map(({ name }) => name);
    const forced: string[] = [];
    for (const slot of imagesOf(pod.spec)) {
      // The webhook may be called twice, and then finds the policy that it set.
      const isChosen = slot.pullsAlways && !forcedPullsOf(pod).includes(slot.name);
      if (earlier.includes(slot.name) || isChosen || !(await this.#whyPull(namespace, slot))) continue;
      slot.alwaysPull();
      if (outsideRepositoryOf(slot.reference, this.#context.names.all)) forced.push(slot.name);
    }
    if (before) return;
    delete pod.metadata?.annotations?.[FORCED_PULLS];
    if (forced.length === 0) return;
    pod.metadata = { ...pod.metadata, annotations: { ...pod.metadata?.annotations, [FORCED_PULLS]: forced.join() } };
  }

  /** Kubernetes lets a container's image change, but not its pull policy. */
  async check(namespace: string, pod: Pod, before: Pod): Promise<void> {
    const earlier = imagesOf(before.spec).map(({ name }) => name);
    for (const slot of newImagesOf(pod.spec, before.spec)) {
      const why = earlier.includes(slot.name) && !slot.pullsAlways && (await this.#whyPull(namespace, slot));
      if (!why) continue;
      const advice = "so it must be pulled, and this container's imagePullPolicy is not Always. Create a new pod";
      throw new StatusError("Forbidden", `${slot.field}: ${why}, ${advice}`);
    }
  }

  async #whyPull(namespace: string, { reference }: ImageSlot): Promise<string | undefined> {
    const { names } = this.#context;
    const local = reference && names.localize(reference);
    if (local) return this.#whyPullOwn(local);
    const repository = outsideRepositoryOf(reference, names.all);
    if (!repository || this.#kubeletsVerify || !(await this.#isGuarded(namespace, repository))) return undefined;
    return `this project has never run an image of ${repository}`;
  }

  /** What a node has under such a name may be a destroyed image, or one of an earlier project of the same name. */
  async #whyPullOwn(image: LocalReference): Promise<string | undefined> {
    const name = formatPulled(image);
    if ((await findInRegistry(this.#context, image)).is !== "found") return `the registry does not have ${name}`;
    if (!image.digest && (await this.#isInheritedTag(image))) return `an earlier project had ${name} too`;
    return undefined;
  }

  async #isInheritedTag({ project, stream, tag = "" }: LocalReference): Promise<boolean | undefined> {
    const uid = await projectUidOf(this.#context, project);
    return this.#answers.get(`tag ${uid} ${stream} ${tag}`, async (db) => {
      const event = await db
        .selectFrom("repositories")
        .innerJoin("tag_events", "repository_id", "repositories.id")
        .select("tag")
        .where((e) => e.and({ project, stream, tag }))
        .where("project_uid", "!=", uid)
        .limit(1)
        .executeTakeFirst();
      return { value: event !== undefined, topics: ["repositories"] };
    });
  }

  async #isGuarded(namespace: string, name: string): Promise<boolean | undefined> {
    const uid = await projectUidOf(this.#context, namespace);
    return this.#answers.get(`history ${uid} ${name}`, async (db) => {
      const history = await pullHistories.get(db, { name });
      return { value: history !== undefined && isGuarded(history, uid), topics: [pullHistories.topic] };
    });
  }
}
