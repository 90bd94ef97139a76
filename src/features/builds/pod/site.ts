import { PLATFORM_PROJECT } from "#core/images/projects";
import { readUserFile } from "#core/support/files";
import type { Context } from "#runtime/controller/context";
import type { RegistrySettings } from "#runtime/registry-client/outside";
import { resolveStreamTag } from "#services/streams/resolve";
import type { BuildSite } from "./order.ts";

export const BUILDER_IMAGE = { project: PLATFORM_PROJECT, stream: "builder", tag: "latest" };

/** The part of the server's configuration that build pods need. */
export interface SiteSettings {
  /** The certificate (PEM) of Berth's own authority. */
  ca: string;
  registries: Record<string, RegistrySettings>;
}

/** Makes a lookup that gives undefined until the builder image is pushed. Registry passwords stay with the server. */
export function siteFinder(context: Context, settings: SiteSettings): () => Promise<BuildSite | undefined> {
  const { internal: host, all } = context.names;
  return async () => {
    const builder = await resolveStreamTag(context, BUILDER_IMAGE);
    if (!builder) return undefined;
    const registries = Object.entries(settings.registries).map(async ([name, { insecure, ca }]) => [
      name.toLowerCase(),
      { insecure, ca: ca && (await readUserFile(ca, `the certificates of ${name}`)) },
    ]);
    return {
      builderImage: builder.pullSpec,
      registry: { host, aliases: all.filter((name) => name !== host), ca: settings.ca },
      registries: Object.fromEntries(await Promise.all(registries)),
    };
  };
}
