import { digestOf } from "#core/images/digest";
import { formatPulled, type LocalReference, type RegistryNames } from "#core/images/registry-names";
import type { KubeObject, ResourceType } from "#core/kinds/objects";
import { unpaced } from "#core/support/pace";
import { subjectOf, toHold, toPlainHolds } from "../object-holds.ts";
import { Catalog } from "../search/catalog.ts";
import { search } from "../search/search.ts";
import { NAMES } from "./bare-context.ts";

/** What a search holds in a registry with these tags and images, as `project/stream:tag`, with a `?` behind a guess. */
export async function holdsIn(
  contents: LocalReference[],
  type: ResourceType,
  object: KubeObject,
  names: RegistryNames = NAMES,
): Promise<string[]> {
  const catalog = new Catalog({
    repositories: contents,
    tagsOf: async ({ project, stream }) =>
      contents.flatMap((one) => (one.project === project && one.stream === stream && one.tag) || []),
    locate: async (digests) => contents.filter(({ digest }) => digest && digests.includes(digest)),
  });
  const [{ plain, more }] = await search([subjectOf(type, object)], { names, catalog, pace: unpaced });
  const holds = [...toPlainHolds(type, object, plain, names), ...more.map((one) => toHold(type, object, one))];
  return holds.map(({ reference, guess }) => `${formatPulled(reference)}${guess ? "?" : ""}`).sort();
}

export const ELSEWHERE = digestOf("an image of another registry");
