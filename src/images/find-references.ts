import { isJsonObject, type JsonObject } from "../support/json.ts";
import { isDigest } from "./digest.ts";
import { isPathComponent, isTag } from "./reference.ts";
import type { LocalReference, RegistryNames } from "./registry-names.ts";

export interface Found {
  reference: LocalReference;
  /** It is the source of a trigger or a build, which names a stream and no registry. */
  followed: boolean;
}

const TRIGGERS = "image.openshift.io/triggers";
/** The keys under which Helm charts and kustomize keep the parts of an image's name. */
const NAME_KEYS = ["newName", "repository", "image", "name"];
const VERSION_KEYS = ["digest", "newTag", "tag", "version"];

/**
 * Every reference to this registry in a JSON document. Each string is searched, so that no field can be missed: not a
 * new one, nor an argument. `namespace` is the project of a stream that is named without one.
 */
export function findReferences(document: unknown, names: RegistryNames, namespace?: string): Found[] {
  const found: Found[] = [];
  const add = (references: LocalReference[], followed = false) => {
    for (const reference of references) found.push({ reference, followed });
  };
  // A Set's iterator visits what is added on the way, so no depth of nesting can overflow the stack.
  const values = new Set([document]);
  for (const value of values) {
    if (typeof value === "string" && value.includes("/")) add(names.findIn(value));
    if (Array.isArray(value)) for (const item of value) values.add(item);
    if (!isJsonObject(value)) continue;

    const joined = joinParts(value, names);
    add(joined?.references ?? []);
    add(streamSource(value.from, namespace), true);
    for (const [key, item] of Object.entries(value)) {
      if (key === TRIGGERS) values.add(parseOrNothing(item));
      if (key !== "managedFields" && key !== joined?.key) values.add(item);
    }
  }
  return found;
}

/** Reads `{registry, repository, tag}` and its like. The name alone would mean the tag `latest`. */
function joinParts(parts: JsonObject, names: RegistryNames): { key: string; references: LocalReference[] } | undefined {
  const key = NAME_KEYS.find((one) => typeof parts[one] === "string" && /^[^/]+\/[^:@\s]+$/.test(parts[one]));
  if (!key) return undefined;
  const name = typeof parts.registry === "string" && parts.registry ? `${parts.registry}/${parts[key]}` : parts[key];
  const version = VERSION_KEYS.map((one) => parts[one]).find((one) => one && typeof one !== "object");
  const suffix = version === undefined ? "" : `${isDigest(String(version)) ? "@" : ":"}${version}`;
  const references = names.findIn(`${name}${suffix}`);
  return references.length > 0 ? { key, references } : undefined;
}

function streamSource(from: unknown, namespace: string | undefined): LocalReference[] {
  if (!isJsonObject(from) || typeof from.name !== "string") return [];
  const project = from.namespace || namespace;
  const [, stream = "", version = "latest"] = /^([^:@]+)(?:[:@](.+))?$/.exec(from.name) ?? [];
  if (typeof project !== "string" || !isPathComponent(project) || !isPathComponent(stream)) return [];
  if (from.kind === "ImageStreamTag" && isTag(version)) return [{ project, stream, tag: version }];
  return from.kind === "ImageStreamImage" && isDigest(version) ? [{ project, stream, digest: version }] : [];
}

function parseOrNothing(text: unknown): unknown {
  try {
    return JSON.parse(String(text));
  } catch {
    // An annotation that cannot be read triggers nothing either.
    return undefined;
  }
}
