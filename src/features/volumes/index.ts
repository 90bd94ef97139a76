import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { onCluster } from "#runtime/controller/leader";
import { startProvisioner } from "./provisioner.ts";
import { startRecycler } from "./recycler.ts";

/** Only the local cluster's nodes share a folder with the server. */
export function feature({ mode, data }: FeatureDependencies): Feature {
  if (mode !== "local") return {};
  const provisioner = onCluster((context, cluster) =>
    startProvisioner(context, cluster, data.path("cluster", "volumes")),
  );
  return { controllers: [provisioner, onCluster(startRecycler)] };
}
