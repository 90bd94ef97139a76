import type { RequestOptions } from "#core/kube/client";
import { badRequest } from "#runtime/api/errors";
import type { User } from "#runtime/auth/authority";

/** The headers with which the server's request to the cluster has a user's rights, and none of its own. */
export function impersonating({ name, uid, groups, extra = {} }: User): RequestOptions["headers"] {
  // HTTP trims a header's value, so such a name would become another user's or, if empty, the server's own.
  const unfit = [name, ...groups].find((text) => text === "" || text !== text.trim());
  if (unfit !== undefined) throw badRequest(`cannot act for a user or a group named ${JSON.stringify(unfit)}`);
  const extras = Object.entries(extra).map(([key, values]) => [
    `impersonate-extra-${Buffer.from(key).toString("hex").replace(/../g, "%$&")}`,
    values.map(headerValue),
  ]);
  return {
    "impersonate-user": headerValue(name),
    "impersonate-uid": uid && headerValue(uid),
    "impersonate-group": groups.map(headerValue),
    ...Object.fromEntries(extras),
  };
}

/** Node.js writes a header as Latin-1, and the API server reads UTF-8. */
function headerValue(text: string): string {
  return Buffer.from(text).toString("latin1");
}
