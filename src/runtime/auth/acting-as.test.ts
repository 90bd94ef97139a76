import { expect, test } from "vitest";
import { actingUser } from "./acting-as.ts";

const caller = { name: "ann", groups: ["system:authenticated"] };

/** The caller may impersonate what `rights` lists. */
function actAs(headers: Record<string, string[]>, ...rights: string[]) {
  const allows = async (user, { verb, resource, subresource, namespace, name }) =>
    user === caller &&
    verb === "impersonate" &&
    rights.includes([resource, subresource, namespace, name].filter(Boolean).join("/"));
  return actingUser({ allows }, caller, { headers, headersDistinct: headers });
}

const ALL = {
  "impersonate-user": ["bob"],
  "impersonate-group": ["dev", "system:masters"],
  "impersonate-uid": ["7"],
  "impersonate-extra-a%2fb": ["c"],
};
const RIGHTS = ["users/bob", "groups/dev", "groups/system:masters", "uids/7", "userextras/a/b/c"];

test("a caller with every right becomes the user that the headers name", async () => {
  const groups = ["dev", "system:masters", "system:authenticated"];
  const extra = { "a/b": ["c"] };
  expect(await actAs(ALL, ...RIGHTS)).toEqual({ name: "bob", uid: "7", groups, extra, impersonator: caller });
});

test.each(RIGHTS)("without the right to %s it is refused", async (lacking) => {
  await expect(actAs(ALL, ...RIGHTS.filter((right) => right !== lacking))).rejects.toThrow("cannot impersonate");
});

test("a service account takes the right in its namespace, and brings its groups", async () => {
  const headers = { "impersonate-user": ["system:serviceaccount:shop:ci"] };
  expect((await actAs(headers, "serviceaccounts/shop/ci")).groups).toContain("system:serviceaccounts:shop");
  await expect(actAs(headers, "serviceaccounts/other/ci")).rejects.toThrow("cannot impersonate");
});

test.each([{ "impersonate-group": ["dev"] }, { "impersonate-user": [""] }])("%j names nobody", async (headers) => {
  await expect(actAs(headers, ...RIGHTS)).rejects.toMatchObject({ reason: "BadRequest" });
});
