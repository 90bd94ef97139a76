import jsonPatch from "fast-json-patch";
import type { KubeObject } from "#core/kinds/objects";
import { hasReason, StatusError, type StatusReason } from "#core/kinds/status";
import { toBase64 } from "#core/support/base64";
import { type Handler, sendJson } from "#core/support/http";
import { stringifyJson, viaPlainJson } from "#core/support/json";
import { readDocument } from "#runtime/api/decode";
import type { User } from "#runtime/auth/authority";

interface AdmissionRequest<T> {
  uid: string;
  operation: "CREATE" | "UPDATE" | "DELETE" | "CONNECT";
  namespace?: string;
  /** Empty while a name is yet to be generated. */
  name?: string;
  subResource?: string;
  object?: T | null;
  oldObject?: T | null;
  userInfo?: Partial<Omit<User, "name">> & { username?: string };
  dryRun?: boolean;
}

/** A write that the API server asks about. To deny it, throw a StatusError that is Forbidden, Conflict or Invalid. */
export interface Admission<T> extends Pick<AdmissionRequest<T>, "operation" | "namespace" | "name"> {
  /** As it would be stored; for a deletion, as it is. */
  object: T;
  /** What an update replaces. */
  oldObject?: T;
  subresource?: string;
  user: User;
  dryRun: boolean;
  warn(text: string): void;
}

/** Gives the object as it should be stored. */
export type Mutation<T> = (object: T, admission: Admission<T>) => T | Promise<T>;
export type Validation<T> = (admission: Admission<T>) => Promise<void>;

/** An update carries the object twice, and the API server takes up to 3 MiB for each. */
const MAX_REVIEW_BYTES = 8 * 1024 * 1024;

export function mutatingWebhook<T extends KubeObject>(mutate: Mutation<T>): Handler {
  return webhook<T>(async (admission) => {
    const mutated = await mutate(admission.object, admission);
    const patch = viaPlainJson([admission.object, mutated], (before, after) => jsonPatch.compare(before, after));
    if (patch.length === 0) return {};
    return { patchType: "JSONPatch", patch: toBase64(stringifyJson(patch)) };
  });
}

/** A StatusError with one of `alsoDenying` as its reason is a denial too. */
export function validatingWebhook<T extends KubeObject>(
  validate: Validation<T>,
  ...alsoDenying: StatusReason[]
): Handler {
  return webhook<T>((admission) => validate(admission).then(() => ({})), alsoDenying);
}

/** Any other failure is answered as an error, which leaves the decision to the webhook's failure policy. */
function webhook<T>(decide: (admission: Admission<T>) => Promise<object>, alsoDenying: StatusReason[] = []): Handler {
  return async (httpRequest, response) => {
    const { request } = ((await readDocument(httpRequest, MAX_REVIEW_BYTES)) ?? {}) as {
      request?: AdmissionRequest<T>;
    };
    const object = request?.object ?? request?.oldObject;
    if (!request || !object) throw new StatusError("BadRequest", "expected an AdmissionReview with an object");
    const { username: name = "", groups = [], ...identity } = request.userInfo ?? {};
    const warnings = new Set<string>();
    const verdict = await decide({
      operation: request.operation,
      namespace: request.namespace,
      name: request.name,
      subresource: request.subResource,
      object,
      oldObject: (request.object && request.oldObject) ?? undefined,
      user: { ...identity, name, groups },
      dryRun: request.dryRun ?? false,
      warn: (text) => warnings.add(text),
    }).catch((error: unknown) => {
      if (!hasReason(error, "Forbidden", "Conflict", "Invalid", ...alsoDenying)) throw error;
      return { allowed: false, status: error.toStatus() };
    });
    sendJson(response, 200, {
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid: request.uid, allowed: true, ...verdict, warnings: [...warnings] },
    });
  };
}
