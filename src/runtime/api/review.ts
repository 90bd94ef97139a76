import type { KubeObject } from "#core/kinds/objects";
import type { Call, Resource } from "./resource.ts";

/** A kind that is answered and not stored. Its project is in its spec, so `answer` does the authorizing. */
export function review<T extends KubeObject>(
  type: Resource<T>["type"],
  schema: Resource<T>["schema"],
  answer: (call: Call, sent: T) => Promise<object>,
): Resource<T> {
  const create = async (call: Call, sent: T) => ({ ...sent, status: await answer(call, sent) });
  return { type, schema, requires: () => undefined, storage: { create } };
}
