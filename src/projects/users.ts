import { z } from "zod";
import { authorize } from "../api/authority.ts";
import type { Context } from "../api/context.ts";
import { notFound } from "../api/errors.ts";
import type { Resource } from "../api/resource.ts";
import { kindSchema } from "../api/schema.ts";
import { resourceType } from "../kube/objects.ts";

const userSchema = kindSchema('Someone who uses the cluster. The name "~" means the caller.', {
  groups: z.array(z.string()).optional(),
});
type UserObject = z.infer<typeof userSchema>;
const Users = resourceType<UserObject>("user.openshift.io/v1", "User", "users", "cluster");

export const userResource: Resource<UserObject> = {
  type: Users,
  schema: userSchema,
  requires: (action) => (action.name === "~" ? undefined : action),
  storage: {
    async get({ name, user }): Promise<UserObject> {
      if (name !== "~" && name !== user.name) throw notFound(Users, name);
      const metadata = { name: user.name, uid: user.uid };
      return { apiVersion: "user.openshift.io/v1", kind: Users.kind, metadata, groups: user.groups };
    },
  },
};

const text = z.string().default("");
const reviewSchema = kindSchema("Asks whether a user, by default the caller, may do something.", {
  verb: text,
  namespace: text,
  resourceAPIGroup: text,
  resourceAPIVersion: text,
  resource: text,
  resourceName: text,
  path: text,
  isNonResourceURL: z.boolean().optional(),
  user: text,
  groups: z.array(z.string()).default([]),
  scopes: z.array(z.string()).optional(),
});
type Review = z.infer<typeof reviewSchema>;
const REVIEW_VERSION = "authorization.openshift.io/v1";

/** OpenShift's own form of the review, which `oc login` and `oc status` send. */
export function accessReviewResource({ authority }: Context): Resource<Review> {
  return {
    type: resourceType(REVIEW_VERSION, "SubjectAccessReview", "subjectaccessreviews", "cluster"),
    schema: reviewSchema,
    requires: () => undefined,
    storage: {
      async create(call, { verb, namespace, resourceAPIGroup: group, resourceName: name, user, groups, ...review }) {
        const aboutOthers = user !== "" || groups.length > 0;
        if (aboutOthers) {
          await authorize(authority, call.user, {
            verb: "create",
            group: "authorization.k8s.io",
            resource: "subjectaccessreviews",
          });
        }
        const [resource = "", subresource] = review.resource.split("/");
        const action = { verb, group, resource, subresource, namespace, name };
        const allowed = await authority.allows(aboutOthers ? { name: user, groups } : call.user, action);
        return { apiVersion: REVIEW_VERSION, kind: "SubjectAccessReviewResponse", namespace, allowed };
      },
    },
  };
}
