import jsonPatch from "fast-json-patch";
import type { User } from "../api/authority.ts";
import { readDocument } from "../api/decode.ts";
import type { KubeObject } from "../kube/objects.ts";
import { StatusError } from "../kube/status.ts";
import { type Handler, sendJson } from "../support/http.ts";
import { toJson } from "../support/json.ts";

interface AdmissionRequest {
  uid: string;
  namespace?: string;
  object?: KubeObject;
  oldObject?: KubeObject;
  userInfo?: Omit<User, "name"> & { username: string };
}

/** Gives the object as it should be stored. */
export type Mutation<T extends KubeObject> = (object: T, request: AdmissionRequest) => T | Promise<T>;

/** Speaks AdmissionReview for a mutation. */
export function mutatingWebhook<T extends KubeObject>(mutate: Mutation<T>): Handler {
  return async (httpRequest, response) => {
    const { request } = ((await readDocument(httpRequest)) ?? {}) as { request?: AdmissionRequest };
    if (!request?.object) throw new StatusError("BadRequest", "expected an AdmissionReview with an object");
    const patch = jsonPatch.compare(request.object, toJson(await mutate(request.object as T, request)));
    const change = patch.length > 0 && {
      patchType: "JSONPatch",
      patch: Buffer.from(JSON.stringify(patch)).toString("base64"),
    };
    sendJson(response, 200, {
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      response: { uid: request.uid, allowed: true, ...change },
    });
  };
}
