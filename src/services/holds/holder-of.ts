import type { Holder } from "#core/images/holder";
import { type KubeObject, keyOf, qualifiedName, type ResourceType } from "#core/kinds/objects";
import { fingerprint } from "#core/support/cache";

const LONGEST_NAME = 253;

export function holderOf(type: ResourceType, object: KubeObject): Holder {
  const { name, ...key } = keyOf(object);
  // Some kinds allow names of any length, and PostgreSQL's indexes do not.
  const fitting = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…${fingerprint(name)}` : name;
  return { resource: qualifiedName(type), kind: type.kind, ...key, name: fitting };
}
