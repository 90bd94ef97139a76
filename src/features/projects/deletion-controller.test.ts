import { expect, test } from "vitest";
import { PROJECT_LABEL } from "#core/images/projects";
import { deletePods } from "./deletion-controller.ts";

const deletionTimestamp = "2027-01-01T00:00:00Z";
const labels = { [PROJECT_LABEL]: "true" };

async function deletedIn(namespace) {
  const pod = (name, more = {}) => ({ metadata: { namespace: "shop", name, uid: `uid-${name}`, ...more } });
  const deleted = [];
  const kube = {
    list: async () => ({ items: [pod("web"), pod("leaving", { deletionTimestamp })] }),
    find: async () => namespace && { metadata: { name: "shop", ...namespace } },
    delete: async (_type, { name }, options) => deleted.push([name, options]),
  };
  await deletePods(kube, { name: "shop" });
  return deleted;
}

test("each pod of a deleted project is deleted once, by its UID and with its own grace period", async () => {
  expect(await deletedIn({ labels, deletionTimestamp })).toEqual([["web", { preconditions: { uid: "uid-web" } }]]);
});

test.each([
  ["a new project that has taken the name", { labels }],
  ["a namespace that is no project", { deletionTimestamp }],
  ["a namespace that is gone", undefined],
])("the pods of %s are left alone", async (_what, namespace) => {
  expect(await deletedIn(namespace)).toEqual([]);
});
