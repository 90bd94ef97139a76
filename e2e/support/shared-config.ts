import { HOST_NAME } from "#operations/cluster/addresses";

/** Another name of the shared cluster's registry. */
export const SHARED_ALIAS = "registry.example.test:5000";

/** An API group that the shared cluster may be unable to list. */
export const SHARED_EXCUSED_GROUP = "excused.example.com";

export function sharedConfig(hostPort: number): string {
  return JSON.stringify({
    registry: { aliases: [SHARED_ALIAS] },
    registries: { [`${HOST_NAME}:${hostPort}`]: { insecure: true } },
    retention: { ignore: [SHARED_EXCUSED_GROUP], checkEvery: "15s" },
  });
}
