import { z } from "zod";
import { keyOf, subresourceType } from "#core/kinds/objects";
import { badRequest, invalid } from "#runtime/api/errors";
import type { Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { listRevisions } from "../rollout/revision-store.ts";
import type { Apps } from "../services.ts";
import { causeOfRollout, containerWithoutImage, MANUAL_CHANGE, withNextVersion } from "../triggers/cause.ts";
import { withTriggeredImages } from "../triggers/images.ts";
import { problemsOf, resolveTriggers } from "../triggers/resolve.ts";
import { type DeploymentConfig, DeploymentConfigs } from "./schema.ts";
import { latestVersionOf } from "./spec.ts";

const schema = kindSchema("A request to roll a DeploymentConfig out.", {
  name: z.string().optional(),
  latest: z.boolean().optional().describe("Resolve the image triggers first."),
  force: z.boolean().optional().describe("Roll out even if nothing has changed."),
  excludeTriggers: z.array(z.string()).optional().describe("Types of triggers to leave unresolved."),
});
type DeploymentRequest = z.infer<typeof schema>;

export function instantiateEndpoint(apps: Apps): Endpoint<DeploymentRequest> {
  return {
    type: subresourceType(DeploymentConfigs, "DeploymentRequest"),
    schema,
    storage: {
      async create(call, request) {
        if (request.name && request.name !== call.name) {
          throw badRequest(`the request is for "${request.name}", but was sent to "${call.name}"`);
        }
        let next: DeploymentConfig | undefined;
        const stored = await apps.configs.modify(call, async (current) => {
          next = await instantiate(apps, current, request);
          return next ?? current;
        });
        return next && stored;
      },
    },
  };
}

/** The config with its next version, or undefined if none is called for. */
async function instantiate(
  { context, cluster }: Apps,
  config: DeploymentConfig,
  { latest, force, excludeTriggers = [] }: DeploymentRequest,
): Promise<DeploymentConfig | undefined> {
  const { name } = keyOf(config);
  if (config.spec.paused) {
    throw invalid(DeploymentConfigs, name, [{ field: "spec.paused", message: "a paused config cannot roll out" }]);
  }

  const resolves = latest && !excludeTriggers.includes("ImageChange");
  const resolutions = await resolveTriggers(context, config, ({ automatic }) => resolves && (force || automatic));
  const [unresolved] = problemsOf(resolutions.filter((resolution) => !resolution?.image));
  if (unresolved) throw badRequest(`cannot roll out "${name}": ${unresolved.message}`);
  const spec = withTriggeredImages(config.spec, resolutions);
  const blank = containerWithoutImage(spec);
  if (blank) throw badRequest(`cannot roll out "${name}": container "${blank}" has no image`);
  if (force) return withNextVersion({ ...config, spec }, MANUAL_CHANGE);

  const version = latestVersionOf(config);
  const deployed = (await listRevisions(cluster.kube, config)).find((revision) => revision.version === version);
  const cause = (deployed || version === 0) && causeOfRollout(spec, deployed?.spec);
  return cause ? withNextVersion({ ...config, spec }, cause) : undefined;
}
