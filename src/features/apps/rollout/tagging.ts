import type { StreamTag } from "#core/kinds/stream-names";
import { systemCall } from "#runtime/api/resource";
import { authorize } from "#runtime/auth/authority";
import { serviceAccountUser } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";
import { streamObjects } from "#services/streams/imagestreams";
import { StreamTags } from "#services/streams/istags";
import { ImageStreamTags } from "#services/streams/schemas";
import { DEPLOYER } from "./names.ts";

/** Does what `oc tag` would for the project's deployer account, so that a hook never has the server's own rights. */
export async function tagAsDeployer(context: Context, project: string, image: string, to: StreamTag): Promise<void> {
  const user = serviceAccountUser(project, DEPLOYER);
  const key = { namespace: to.project, name: `${to.stream}:${to.tag}` };
  const { group, plural: resource } = ImageStreamTags;
  await authorize(context.authority, user, { verb: "update", group, resource, ...key });

  const isElsewhere = context.names.findIn(image).length === 0;
  const tag = { name: to.tag, from: { kind: "DockerImage", name: image }, reference: isElsewhere || undefined };
  await new StreamTags(context, streamObjects(context)).update({ ...systemCall(key), user }, (current) => ({
    metadata: { ...key, annotations: current.metadata?.annotations },
    tag,
  }));
}
