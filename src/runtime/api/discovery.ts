import { apiVersionOf } from "#core/kinds/objects";
import { groupBy } from "#core/support/collections";
import { VERSION } from "#core/support/version";
import { type Resource, verbsOf } from "./resource.ts";

/** The Kubernetes release whose API conventions Berth follows. */
const API_LEVEL = { major: "1", minor: "34" };

/** Where a group version is served, without the leading slash. */
export function rootOf({ type }: Resource): string {
  return `${type.group ? "apis" : "api"}/${apiVersionOf(type)}`;
}

/** Every discovery document, by its path. */
export function discoveryDocuments(resources: Resource[]): Map<string, object> {
  const gitVersion = `v${API_LEVEL.major}.${API_LEVEL.minor}.0+berth-${VERSION}`;
  const documents = new Map<string, object>([
    ["/version", { ...API_LEVEL, gitVersion, platform: `${process.platform}/${process.arch}` }],
    ["/api", { kind: "APIVersions", versions: ["v1"] }],
  ]);
  const groups: object[] = [];
  for (const [root, members] of groupBy(resources, rootOf)) {
    const { type } = members[0] as Resource;
    const groupVersion = apiVersionOf(type);
    documents.set(`/${root}`, {
      apiVersion: "v1",
      kind: "APIResourceList",
      groupVersion,
      resources: members.flatMap(describe),
    });
    if (!type.group) continue;
    const preferredVersion = { groupVersion, version: type.version };
    const group = { name: type.group, versions: [preferredVersion], preferredVersion };
    documents.set(`/apis/${type.group}`, { apiVersion: "v1", kind: "APIGroup", ...group });
    groups.push(group);
  }
  return documents.set("/apis", { apiVersion: "v1", kind: "APIGroupList", groups });
}

function describe(resource: Resource): object[] {
  const { type, shortNames, categories, subresources = {} } = resource;
  const { plural, kind, namespaced } = type;
  return [
    {
      name: plural,
      singularName: kind.toLowerCase(),
      namespaced,
      kind,
      verbs: verbsOf(resource),
      shortNames,
      categories,
    },
    ...Object.entries(subresources).map(([name, endpoint]) => {
      const { group, version, kind } = endpoint.type;
      const foreign = group === type.group ? {} : { group, version };
      return { name: `${plural}/${name}`, singularName: "", namespaced, ...foreign, kind, verbs: verbsOf(endpoint) };
    }),
  ];
}
