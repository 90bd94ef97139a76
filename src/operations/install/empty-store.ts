import { ReplicationControllers } from "#core/kinds/kubernetes";
import { apiVersionOf, controllerOf, formatKey, keyOf, qualifiedName } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { ObjectTable } from "#core/store/objects";
import { readSetting } from "#core/store/settings";
import type { Store } from "#core/store/store";
import { Failure } from "#core/support/errors";
import { DeploymentConfigs } from "#features/apps/config/schema";

const configs = new ObjectTable(qualifiedName(DeploymentConfigs));

/**
 * Refuses an empty store in a cluster that runs DeploymentConfigs, as after a lost volume or with a wrong URL. Once the
 * server answered that it has none, the garbage collector would delete all their pods.
 */
export async function refuseEmptyStore({ db, location }: Store, kube: Pick<KubeClient, "list">): Promise<void> {
  if ((await readSetting(db, "cluster")) || (await configs.list(db, { limit: 1 })).length > 0) return;
  const { items } = await kube.list(ReplicationControllers);
  const owned = items.find((one) => controllerOf(one)?.apiVersion === apiVersionOf(DeploymentConfigs));
  if (!owned) return;
  throw new Failure(
    `the store at ${location} is empty, but the cluster runs DeploymentConfigs, such as the owner of ${formatKey(keyOf(owned))}, ` +
      "whose pods would be deleted. Check store.url and the volume. To restore a backup or to start anew, " +
      "first run berth uninstall, which keeps workloads running.",
  );
}
