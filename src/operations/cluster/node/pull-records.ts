import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { type Digest, digestOf } from "#core/images/digest";
import { uniqueBy } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { writeJson } from "#core/support/files";
import { type CachedRepository, listCachedImages } from "#features/admission/cached-images";
import { ownRegistryNames } from "#operations/platform/containerd-hosts";
import type { NodeIdentity } from "../addresses.ts";
import { type LocalCluster, nodeFolder } from "../cluster.ts";
import { effectiveConfig } from "../settings.ts";
import { type ContentStores, contentStoresOf, findCachedManifest } from "./content-store.ts";

const KUBELET = "root/var/lib/kubelet";
const RECORDS = `${KUBELET}/image_manager`;

/** By the repository's name: who may run an image from the cache, in the kubelet's ImagePulledRecord. */
type CredentialMapping = Record<string, { kubernetesSecrets: object[] } | { nodePodsAccessible: true }>;

/**
 * A kubelet pulls again whatever it has no record of. So a stopped node that ran before it kept records is given
 * those of the workloads that use its images, which then need no registry to start again.
 */
export async function recordEarlierPulls({ data, settings, kube }: LocalCluster, nodes: NodeIdentity[]): Promise<void> {
  const has = (node: NodeIdentity, path: string) => existsSync(join(nodeFolder(data, node), path));
  const unrecorded = nodes.filter((node) => has(node, KUBELET) && !has(node, RECORDS));
  if (unrecorded.length === 0) return;
  const cached = await listCachedImages(kube, ownRegistryNames(effectiveConfig(settings).registry.aliases));
  for (const node of unrecorded) {
    const records = await recordsOf(contentStoresOf(data, [node]), cached);
    await writeRecords(join(nodeFolder(data, node), RECORDS), records);
  }
}

/** The records for one node's cached images, by image ID. */
async function recordsOf(stores: ContentStores, cached: CachedRepository[]): Promise<Map<Digest, CredentialMapping>> {
  const records = new Map<Digest, CredentialMapping>();
  for (const repository of cached) {
    const credentials = credentialsOf(repository);
    if (!credentials) continue;
    for (const { digest } of repository.copies.filter(({ node }) => stores.has(node))) {
      for (const id of await imageIdsOf(stores, digest))
        records.set(id, { ...records.get(id), [repository.name]: credentials });
    }
  }
  return records;
}

function credentialsOf({ logins, users }: CachedRepository): CredentialMapping[string] | undefined {
  if (users.length > 0 && logins.length === 0) return { nodePodsAccessible: true };
  const used = users.flatMap((user) => user.logins).map(({ metadata }) => metadata ?? {});
  const secrets = uniqueBy(used, ({ uid }) => uid);
  // The kubelet knows a Secret by its UID too, and fills in the hash when a pod first uses it.
  const kubernetesSecrets = secrets.map(({ uid, namespace, name }) => ({ uid, namespace, name, credentialHash: "" }));
  return kubernetesSecrets.length > 0 ? { kubernetesSecrets } : undefined;
}

/** containerd's ID of an image is the digest of its config. */
async function imageIdsOf(stores: ContentStores, digest: Digest): Promise<Digest[]> {
  const { config, children = [] } = (await findCachedManifest(stores, digest)) ?? {};
  const below = await Promise.all(children.map((child) => imageIdsOf(stores, child.digest)));
  return config ? [config.digest] : below.flat();
}

/** Writes the folder atomically, since its presence says that the node has its records. */
async function writeRecords(folder: string, records: Map<Digest, CredentialMapping>): Promise<void> {
  const draft = `${folder}.new`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(join(draft, "pulled"), { recursive: true, mode: 0o700 });
  for (const [imageRef, credentialMapping] of records) {
    await writeJson(join(draft, "pulled", digestOf(imageRef).replace(":", "-")), {
      apiVersion: "kubelet.config.k8s.io/v1alpha1",
      kind: "ImagePulledRecord",
      lastUpdatedTime: timestamp(),
      imageRef,
      credentialMapping,
    });
  }
  await rename(draft, folder);
}
