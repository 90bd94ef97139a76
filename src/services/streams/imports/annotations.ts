import type { StoredStream } from "#core/images/streams";

/** When a stream last imported, or why its `spec.dockerImageRepository` could not be listed. */
export const LAST_CHECK = "openshift.io/image.dockerRepositoryCheck";

/** The older way to say `importPolicy.insecure`, for all tags at once. */
export function allowsInsecure(stream: StoredStream | undefined): boolean {
  return stream?.metadata?.annotations?.["openshift.io/image.insecureRepository"] === "true";
}

/** Removes LAST_CHECK, which makes the import controller list `spec.dockerImageRepository` again. */
export function withoutLastCheck(stream: StoredStream): StoredStream {
  const { [LAST_CHECK]: check, ...annotations } = stream.metadata?.annotations ?? {};
  return check === undefined ? stream : { ...stream, metadata: { ...stream.metadata, annotations } };
}
