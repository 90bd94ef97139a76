import type { StorageClass } from "kubernetes-types/storage/v1.js";
import { resourceType } from "#core/kinds/objects";

export const PROVISIONER = "berth.dev/local";
/** Where every node of the local cluster sees the folder of volumes. */
export const VOLUMES_ON_NODE = "/var/lib/berth/volumes";

export const StorageClasses = resourceType<StorageClass>(
  "storage.k8s.io/v1",
  "StorageClass",
  "storageclasses",
  "cluster",
);

export const DEFAULT_STORAGE_CLASS: StorageClass = {
  metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner: PROVISIONER,
};
