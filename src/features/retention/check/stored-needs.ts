import { PLATFORM_PROJECT } from "#core/images/projects";
import { listRepositories } from "#core/images/repositories";
import { readHistory } from "#core/images/tags";
import { keyOf, qualifiedName } from "#core/kinds/objects";
import { ObjectTable } from "#core/store/objects";
import { uniqueBy } from "#core/support/collections";
import type { Context } from "#runtime/controller/context";
import { type ImageHold, ImageHolds } from "../holds/schemas.ts";
import type { RequiredImage } from "./needs.ts";

/** The images that one namespace's declared holds need or, with none, that all of them and the platform need. */
export async function listStoredNeeds(
  context: Context,
  namespace: string | undefined,
  platforms: string[],
): Promise<RequiredImage[]> {
  const declared = await declaredNeeds(context, namespace);
  return namespace === undefined ? [...declared, ...(await platformNeeds(context, platforms))] : declared;
}

async function declaredNeeds({ store, names }: Context, namespace: string | undefined): Promise<RequiredImage[]> {
  const holds = await new ObjectTable<ImageHold>(qualifiedName(ImageHolds)).list(store.db, { namespace });
  return holds.flatMap(({ spec: { stream, digest, until }, ...user }) => {
    if (!digest || (until && Date.parse(until) <= store.now())) return [];
    return { image: names.pullSpec({ project: keyOf(user).namespace ?? "", stream }, digest), user, platforms: [] };
  });
}

async function platformNeeds({ store, names, findNamespace }: Context, platforms: string[]): Promise<RequiredImage[]> {
  const uid = (await findNamespace(PLATFORM_PROJECT))?.metadata?.uid;
  const needs: RequiredImage[] = [];
  for (const repository of uid ? await listRepositories(store.db, uid) : []) {
    const user = {
      apiVersion: "berth.dev/v1",
      kind: "PlatformImage",
      metadata: { namespace: PLATFORM_PROJECT, name: repository.stream },
    };
    for (const { digest } of uniqueBy(await readHistory(store.db, repository), ({ tag }) => tag)) {
      if (digest) needs.push({ image: names.pullSpec(repository, digest), user, platforms });
    }
  }
  return needs;
}
