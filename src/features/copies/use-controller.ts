import { isDeepStrictEqual } from "node:util";
import type { Pod } from "kubernetes-types/core/v1.js";
import { LRUCache } from "lru-cache";
import { type CopyRecord, copyTable, digestsIn } from "#core/images/copies";
import { findImage } from "#core/images/images";
import { outsideNameOf } from "#core/images/imports";
import { isProject } from "#core/images/projects";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import type { LocalReference, RepositoryName } from "#core/images/registry-names";
import { remotePartsOf } from "#core/images/remote";
import { streamKey } from "#core/images/streams";
import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey, qualifiedName } from "#core/kinds/objects";
import { DeploymentConfigs } from "#core/kinds/served";
import { WORKLOAD_TYPES } from "#core/kinds/workloads";
import type { Cluster } from "#core/kube/cluster";
import { type Informer, identityOnly } from "#core/kube/informer";
import type { ReconcileResult } from "#core/kube/work-queue";
import { ObjectTable } from "#core/store/objects";
import { MINUTE, SECOND } from "#core/support/duration";
import { Memo } from "#core/support/memo";
import { pacer } from "#core/support/pace";
import { RESOLVE_TIMEOUT_MS } from "#features/admission/names/pod-names";
import type { NameResolver } from "#features/admission/names/resolver";
import { isImageId } from "#features/admission/pod-images";
import { BuildConfigs } from "#features/builds/schema";
import { configTable } from "#features/builds/tables";
import { serviceAccountUser } from "#runtime/auth/service-account";
import { startController, type Watch, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { streamFollowers } from "#runtime/controller/stream-followers";
import { listPullSecrets } from "#runtime/registry-client/pull-secrets";
import { layersAction } from "#services/registry/access";
import { Lookups } from "#services/registry/lookups";
import { projectUidOf } from "#services/streams/repositories";
import { resolveStreamTag } from "#services/streams/resolve";
import type { Copies } from "./copies.ts";
import type { ImportBudget } from "./import-budget.ts";
import { projectImageOf, readRecord, updateRecord } from "./records.ts";
import { planRecords, type Use, useOfBuildConfig, useOfWorkload } from "./uses.ts";

/** All that a cache keeps of an object. */
type WithUse = KubeObject & { use?: Use };

/** Rights and other registries' answers change with no event. */
const RESYNC_MS = 5 * MINUTE;
/** A pass reads a whole project, so a large one that keeps changing would be read without a pause. */
const REST_MS = { perUse: 2, most: 5 * SECOND };

/** Keeps each project's records in step with what its workloads, pods and BuildConfigs name. */
export function startUseController(
  context: LeaderContext,
  cluster: Cluster,
  { copies, resolver, imports }: { copies: Copies; resolver: NameResolver; imports: ImportBudget },
  pods: Informer<Pod & WithUse>,
): void {
  const { store, names, authority } = context;
  const usesByProject = new Map<string, Map<string, Use>>();
  const followers = streamFollowers(context);
  /** The short names that a registry was asked about. */
  const searched = new LRUCache<string, { image?: string }>({ max: 10_000, ttl: RESYNC_MS - MINUTE });
  const projectOf = (object: KubeObject) => ({ name: keyOf(object).namespace ?? "" });

  function follow<T extends WithUse>(informer: Informer<T>): Watch {
    return watch(informer, ({ use, ...object }, gone) => {
      const project = projectOf(object);
      const uses = usesByProject.get(project.name) ?? new Map<string, Use>();
      const id = `${use?.kind}/${use?.name}`;
      const isChange = gone || !isDeepStrictEqual(uses.get(id), use);
      if (use && !gone) uses.set(id, use);
      else uses.delete(id);
      if (uses.size > 0) usesByProject.set(project.name, uses);
      else usesByProject.delete(project.name);
      return isChange && (use?.kind !== "Pod" || use.images.some(({ image }) => copies.nameOf(image))) && project;
    });
  }

  const trim =
    <T extends KubeObject>(useOf: (object: T) => Use) =>
    (object: T) => ({ ...identityOnly(object), use: useOf(object) });
  const workloads = WORKLOAD_TYPES.filter(({ kind }) => kind !== "Pod").map((type) =>
    cluster.informer(type, { trim: trim((one) => useOfWorkload(type, one)) }),
  );
  const deploymentConfigs = context.informer(
    new ObjectTable<KubeObject>(qualifiedName(DeploymentConfigs)),
    trim((one) => useOfWorkload(DeploymentConfigs, one)),
  );
  const buildConfigs = context.informer(
    configTable,
    trim((one) => useOfBuildConfig(BuildConfigs, one)),
  );
  const watches = [
    ...[...workloads, deploymentConfigs].map(follow),
    follow(pods),
    follow(buildConfigs),
    watch(cluster.informer(Namespaces)),
    watch(context.informer(copyTable, identityOnly), projectOf),
    followers.watch,
  ];
  startController(context, { name: "copy-users", watches, reconcile });

  async function reconcile({ name: project }: ObjectKey): Promise<ReconcileResult | undefined> {
    const namespace = await context.findNamespace(project);
    const isGone = !namespace || Boolean(namespace.metadata?.deletionTimestamp);
    const uses = isGone || !isProject(namespace) ? [] : [...(usesByProject.get(project)?.values() ?? [])];
    followers.follow(
      { name: project },
      uses.flatMap((use) => streamsOf(project, use)),
    );
    const answers = new Memo();
    const resolved: Use[] = [];
    const pace = pacer(context.signal);
    for (const use of uses) {
      resolved.push({ ...use, images: await outsideImagesOf(project, use, answers) });
      await pace();
    }

    const { needed, fieldsOf } = planRecords(resolved);
    const unneeded = new Map((await copyTable.list(store.db, { namespace: project })).map((one) => [one.image, one]));
    for (const image of needed) {
      await updateRecord(store, { project, image }, fieldsOf, { create: true });
      unneeded.delete(image);
      await pace();
    }
    for (const record of unneeded.values()) {
      if (isGone || (record.users.length === 0 && !(await hasCopy(record)))) await remove(record);
      else
        await updateRecord(
          store,
          projectImageOf(record),
          copies.nameOf(record.image) ? fieldsOf : () => ({ users: [] }),
        );
    }
    if (uses.length + unneeded.size === 0) return undefined;
    return { againInMs: RESYNC_MS, restMs: Math.min(uses.length * REST_MS.perUse, REST_MS.most) };
  }

  /** The images of an object that are to be copied, by the names that a node would pull. */
  async function outsideImagesOf(project: string, use: Use, answers: Memo): Promise<Use["images"]> {
    const { kind, account, anyStream } = use;
    const mayPull = (repository: RepositoryName) =>
      answers.once([account, repository.project, repository.stream], () =>
        authority.allows(serviceAccountUser(project, account), layersAction(repository, "pull")),
      );
    const found: Use["images"] = [];
    for (const { image, run } of use.images) {
      const reference = isImageId(image) ? undefined : tryParseReference(image);
      const local = reference && names.localize(reference);
      // A pod has been given full names, and pulls an import's blobs by itself.
      if (!reference || kind === "Pod") found.push({ image, run });
      else if (local) {
        if (!use.optsOut && !use.isOver) await answers.once([account, image], () => completeImport(local, mayPull));
      } else if (reference.registry) found.push({ image });
      else {
        const resolve = () => resolveShortName(project, reference, anyStream ?? false, mayPull);
        found.push({ image: (await answers.once([account, image, anyStream], resolve)) ?? "" });
      }
    }
    for (const local of use.followed) {
      const image = await answers.once(local, () => pullSpecOf(local));
      if (image && copies.nameOf(image) && (await mayPull(local))) found.push({ image });
    }
    return found.flatMap(({ image: written, run }) => {
      const image = copies.nameOf(written);
      return image ? { image, run } : [];
    });
  }

  async function resolveShortName(
    project: string,
    reference: ImageReference,
    anyStream: boolean,
    maySee: (repository: RepositoryName) => Promise<boolean>,
  ): Promise<string | undefined> {
    const key = JSON.stringify([project, reference, anyStream]);
    if (searched.has(key)) return searched.get(key)?.image;
    const secrets = () => listPullSecrets(cluster.kube, project);
    const deadline = performance.now() + RESOLVE_TIMEOUT_MS;
    const request = { project, anyStream, binding: true, deadline, maySee, secrets };
    const { image, steps } = await resolver.resolve(reference, request);
    if (steps.some(({ source, outcome }) => source !== "stream" && outcome !== "skipped")) searched.set(key, { image });
    return image;
  }

  async function pullSpecOf(local: LocalReference): Promise<string | undefined> {
    if (!local.digest) return (await resolveStreamTag(context, { ...local, tag: local.tag ?? "" }))?.pullSpec;
    const image = await findOwn(local);
    return image && outsideNameOf(store.db, image.repository, image.digest);
  }

  /** An imported image that is pulled from here has its blobs at the origin until its first pull. */
  async function completeImport(local: LocalReference, mayPull: (name: RepositoryName) => Promise<boolean>) {
    const image = await findOwn(local);
    const parts = image ? await remotePartsOf(store.db, image.repository, image.digest) : [];
    const isDue = parts.some(({ wanted, origin }) => !wanted && copies.nameOf(origin));
    if (image && isDue && (await mayPull(local))) await imports.complete(image.repository, image.digest);
  }

  async function findOwn({ digest, tag = "", ...name }: LocalReference) {
    return Lookups.of(store).image({ ...name, projectUid: await projectUidOf(context, name.project) }, digest ?? tag);
  }

  async function hasCopy(record: CopyRecord): Promise<boolean> {
    const repository = await copies.repositoryOf(projectImageOf(record));
    for (const digest of digestsIn(record))
      if (repository && (await findImage(store.db, repository, digest))) return true;
    return false;
  }

  function remove(record: CopyRecord): Promise<void> {
    return store.write(async (tx) => {
      const latest = await readRecord(tx.db, projectImageOf(record));
      if (latest?.metadata?.resourceVersion === record.metadata?.resourceVersion)
        await copyTable.remove(tx, keyOf(record));
    });
  }

  /** The streams whose changes may give an object other images. */
  function streamsOf(project: string, { kind, images, followed }: Use): ObjectKey[] {
    const named = (kind === "Pod" ? [] : images).flatMap(({ image }) => {
      const reference = tryParseReference(image);
      return reference && (reference.registry ? names.localize(reference) : { project, stream: reference.path });
    });
    return [...followed, ...named].flatMap((stream) => (stream ? streamKey(stream) : []));
  }
}
