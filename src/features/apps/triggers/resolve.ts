import type { PodSpec } from "kubernetes-types/core/v1.js";
import { streamKey } from "#core/images/streams";
import type { ObjectKey } from "#core/kinds/objects";
import { accountNameOf } from "#core/kinds/pod-spec";
import { formatStreamTag, type StreamTag, streamTagOf } from "#core/kinds/stream-names";
import { SECOND } from "#core/support/duration";
import { systemCall } from "#runtime/api/resource";
import { serviceAccountUser } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";
import type { StreamFollowers } from "#runtime/controller/stream-followers";
import { layersAction } from "#services/registry/access";
import { commandToAllowPull } from "#services/registry/pull-rights";
import { resolveStreamTag } from "#services/streams/resolve";
import type { DeploymentConfig, ImageTrigger } from "../config/schema.ts";
import { imageTriggersOf } from "../config/spec.ts";
import type { Apps } from "../services.ts";
import { type TriggerProblem, type TriggerResolution, withTriggeredImages } from "./images.ts";

/** A right can come from any role or binding, so a refused trigger simply asks again. */
const ASK_AGAIN_MS = 3 * SECOND;

/** The workload or config whose trigger follows a tag. */
export interface Follower {
  namespace: string;
  podSpec: Pick<PodSpec, "serviceAccountName"> | undefined;
  /** The image that the tag gave it last. */
  lastImage: string | undefined;
}

/** The image that a tag gives a follower: never a new one that its pods may not pull. */
export async function resolveTrigger(
  context: Context,
  source: StreamTag,
  follower: Follower,
): Promise<TriggerResolution> {
  const { namespace, podSpec, lastImage } = follower;
  const tag = formatStreamTag(source);
  const refuse = (problem: TriggerProblem) => ({ image: lastImage, problem });

  const found = await resolveStreamTag(context, source);
  if (found && !found.deleted && found.pullSpec === lastImage) return { image: lastImage };

  // Access comes first, so that a trigger cannot find out which tags another project has.
  const user = serviceAccountUser(namespace, accountNameOf(podSpec));
  if (!(await context.authority.allows(user, layersAction(source, "pull")))) {
    const fix = commandToAllowPull(user, source);
    return refuse({ reason: "PullDenied", message: `${user.name} may not pull ${tag}; to allow it: ${fix}` });
  }
  const isMissing = !found || (found.deleted && !lastImage);
  if (isMissing) return refuse({ reason: "TagNotFound", message: `the tag ${tag} does not exist` });
  if (!found.deleted) return { image: found.pullSpec };
  const message = `the tag ${tag} was deleted; its last image stays in use`;
  return { image: found.pullSpec, problem: { reason: "TagDeleted", message } };
}

/** One entry for each image trigger of a config: undefined for those that are not `wanted`. */
export function resolveTriggers(
  context: Context,
  { metadata: { namespace = "" } = {}, spec }: DeploymentConfig,
  wanted: (trigger: ImageTrigger) => boolean | undefined,
): Promise<(TriggerResolution | undefined)[]> {
  const resolve = ({ from, lastTriggeredImage: lastImage }: ImageTrigger) =>
    resolveTrigger(context, streamTagOf(from, namespace), { namespace, podSpec: spec.template.spec, lastImage });
  return Promise.all(imageTriggersOf(spec).map((trigger) => (wanted(trigger) ? resolve(trigger) : undefined)));
}

export function problemsOf(resolutions: (TriggerResolution | undefined)[]): TriggerProblem[] {
  return resolutions.flatMap((resolution) => resolution?.problem ?? []);
}

export function askAgainInMs(problems: TriggerProblem[]): number | undefined {
  return problems.some(({ reason }) => reason === "PullDenied") ? ASK_AGAIN_MS : undefined;
}

/** Stores in a config the images that its automatic triggers resolve to. Any replica may. */
export async function fireTriggers(
  { context, configs }: Apps,
  key: ObjectKey,
  followers?: StreamFollowers,
): Promise<{ config: DeploymentConfig; problems: TriggerProblem[] }> {
  let problems: TriggerProblem[] = [];
  const config = await configs.modify(systemCall(key), async (current) => {
    const triggers = imageTriggersOf(current.spec).filter(({ automatic }) => automatic);
    const streams = triggers.map(({ from }) => streamKey(streamTagOf(from, key.namespace)));
    followers?.follow(key, streams);
    const resolutions = await resolveTriggers(context, current, ({ automatic }) => automatic);
    problems = problemsOf(resolutions);
    return { ...current, spec: withTriggeredImages(current.spec, resolutions) };
  });
  return { config, problems };
}
