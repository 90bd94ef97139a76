import { fingerprint } from "#core/support/cache";

// The names and labels of what a config makes. They fit Kubernetes' limits whatever the config's name and version.

const MAX_NAME_LENGTH = 253;
const MAX_LABEL_LENGTH = 63;
/** A node keeps a pod's log in the folder NAMESPACE_NAME_UID, and a file's name has at most 255 bytes. */
const MAX_POD_NAME_LENGTH = 154;

export function revisionName(configName: string | undefined, version: number): string {
  return withSuffix(configName ?? "", `-${version}`);
}

export function taskName(revision: string, type: string): string {
  return withSuffix(revision, `-${type}`, MAX_POD_NAME_LENGTH);
}

/** What stands for a config's or a revision's name in a label. Annotations have the whole name. */
export function labelValue(name: string): string {
  return withSuffix(name, "", MAX_LABEL_LENGTH);
}

/** If the whole is too long, a hash replaces the end of the name. */
function withSuffix(name: string, suffix: string, maxLength = MAX_NAME_LENGTH): string {
  if (name.length + suffix.length <= maxLength) return name + suffix;
  const ending = `-${fingerprint(name)}${suffix}`;
  return name.slice(0, maxLength - ending.length).replace(/[.-]+$/, "") + ending;
}
