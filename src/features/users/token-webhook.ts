import { z } from "zod";
import { type Handler, sendJson } from "#core/support/http";
import { LARGE_BODY_BYTES, readDocument } from "#runtime/api/decode";
import { badRequest } from "#runtime/api/errors";
import type { Context } from "#runtime/controller/context";
import { isUserToken } from "./tokens.ts";

const reviewSchema = z.object({ spec: z.object({ token: z.string() }) });

/**
 * Tells a cluster's API server whose a token is. It needs no credential, since it says nothing that the token
 * would not. Only stored users count: asking the cluster about any other token would go round in a circle.
 */
export function tokenWebhook({ authority }: Context): Handler {
  return async (request, response) => {
    const token = reviewSchema.safeParse(await readDocument(request, LARGE_BODY_BYTES)).data?.spec.token;
    if (token === undefined) throw badRequest("the request must hold a TokenReview");
    const user = isUserToken(token) ? await authority.authenticate(token) : undefined;
    const status = {
      authenticated: user !== undefined,
      user: user && { username: user.name, uid: user.uid, groups: user.groups },
    };
    sendJson(response, 200, { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", status });
  };
}
