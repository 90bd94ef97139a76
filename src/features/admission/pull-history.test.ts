import { expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { isGuarded, pullsNeedlessly, usesOf, waitsForCache, withoutDeleted, withUse } from "./pull-history.ts";

const REPOSITORY = "quay.example/team/app";
const unused = { metadata: { name: REPOSITORY }, withLogin: [], ran: [] };
const owned = { ...unused, withLogin: ["owner"], ran: ["owner"] };
const use = (state, pullsAlways = false) => ({ repository: REPOSITORY, state, pullsAlways });

test("a repository is guarded from the moment that another namespace names it with a login", () => {
  expect(isGuarded(withUse(unused, "owner", use("started"), false), "other")).toBe(false);
  const named = withUse(unused, "owner", use("waiting"), true);
  expect([isGuarded(named, "other"), isGuarded(named, "owner")]).toEqual([true, false]);
});

test.each([
  ["has pulled and started", use("started", true), false, false],
  ["started with a login, from before it was guarded", use("started"), true, false],
  ["started with no login, perhaps from the cache", use("started"), false, true],
  ["has a login and has not started", use("waiting", true), true, true],
  ["has a login that was refused", use("pull-failed", true), true, true],
  ["runs an image that it named earlier", use("other", true), true, true],
])("a pod that %s", (_, itsUse, hasLogin, staysGuarded) => {
  const history = withUse(owned, "other", itsUse, hasLogin);
  expect([isGuarded(history, "other"), isGuarded(history, "owner")]).toEqual([staysGuarded, false]);
});

test("a namespace that ran a public image keeps it when another comes with a login", () => {
  const history = withUse(withUse(unused, "first", use("started"), false), "owner", use("started", true), true);
  expect(isGuarded(history, "first")).toBe(false);
});

test("a deleted namespace's repositories stay guarded", () => {
  const history = withoutDeleted({ ...owned, withLogin: ["owner", "second"] }, new Set(["other"]));
  expect(history).toMatchObject({ withLogin: ["deleted"], ran: [] });
  expect(isGuarded(history, "other")).toBe(true);
});

test.each([
  [use("pull-failed"), true, true],
  [use("waiting"), false, true],
  [use("waiting"), true, false],
  [use("pull-failed", true), false, false],
  [use("started"), false, false],
  [use("other"), false, false],
])("%j with an accepted login (%s) waits for the cache: %s", async (itsUse, isLetIn, waits) => {
  expect(await waitsForCache(owned, "other", itsUse, async () => isLetIn)).toBe(waits);
  expect(await waitsForCache(owned, "owner", itsUse, async () => isLetIn)).toBe(false);
});

test("a forced pull that fails is needless only once the namespace has run the repository", () => {
  const failed = { ...use("pull-failed", true), isForced: true };
  expect(pullsNeedlessly(owned, "owner", failed)).toBe(true);
  expect(pullsNeedlessly(owned, "other", failed)).toBe(false);
  expect(pullsNeedlessly(owned, "owner", { ...failed, isForced: false })).toBe(false);
  expect(pullsNeedlessly(owned, "owner", { ...failed, state: "started" })).toBe(false);
});

function stateOf(status, generation = 2) {
  const pod = {
    metadata: { generation },
    spec: { containers: [{ name: "main", image: `${REPOSITORY}:v1` }] },
    status: { observedGeneration: generation, containerStatuses: [{ name: "main", ...status }] },
  };
  return usesOf(pod, [])[0].state;
}

test("a container has started an image only if its status is of that image", () => {
  const elsewhere = { imageID: `quay.example/mine@${digestOf("")}` };
  expect(stateOf({ imageID: "" })).toBe("waiting");
  expect(stateOf({ imageID: `${REPOSITORY}@${digestOf("")}` })).toBe("started");
  expect(stateOf(elsewhere)).toBe("other");
  expect(stateOf(elsewhere, 1)).toBe("started");
  expect(stateOf({ ...elsewhere, state: { waiting: { reason: "ErrImagePull" } } })).toBe("pull-failed");
});

test("every spelling of a repository is one, in containers and volumes, and Berth's own are left out", () => {
  const spec = {
    initContainers: [{ name: "a", image: "app" }],
    containers: [
      { name: "b", image: `index.docker.io/library/app@${digestOf("")}`, volumeMounts: [{ name: "d" }] },
      { name: "own", image: `${INTERNAL_REGISTRY}/shop/app` },
    ],
    ephemeralContainers: [{ name: "c", image: "docker.io/app:v1" }],
    volumes: [{ name: "d", image: { reference: "library/app" } }],
  };
  const repositories = usesOf({ spec }, [INTERNAL_REGISTRY]).map(({ repository }) => repository);
  expect(repositories).toEqual(Array(4).fill("docker.io/library/app"));
});
