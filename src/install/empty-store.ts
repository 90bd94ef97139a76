import { DeploymentConfigs } from "../apps/config/schema.ts";
import type { KubeClient } from "../kube/client.ts";
import { apiVersionOf, controllerOf, formatKey, keyOf, qualifiedName } from "../kube/objects.ts";
import { ReplicationControllers } from "../kube/types.ts";
import { ObjectTable } from "../store/objects.ts";
import { readSetting } from "../store/settings.ts";
import type { Store } from "../store/store.ts";
import { Failure } from "../support/errors.ts";

const configs = new ObjectTable(qualifiedName(DeploymentConfigs));

/**
 * A lost volume or a wrong URL gives a new store. Once it answered that it has no DeploymentConfigs, the garbage
 * collector would delete all their pods.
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
