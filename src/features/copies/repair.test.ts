import { expect, test } from "vitest";
import { pullSecretName } from "#core/kube/pull-secret-name";
import { planRepair, waitingIn } from "./repair.ts";

const SECRET = pullSecretName({ namespace: "shop", name: "default" });
const VERSIONS = { Job: "batch/v1", "a vendor's StatefulSet": "apps.example.test/v1" };
const imageOf = (name) => `quay.example/${name}:1`;
const event = (reason, name) => ({
  reason,
  message: `image "${imageOf(name)}"`,
  involvedObject: { fieldPath: `spec.containers{${name}}` },
});

/** `states` gives each container's reason for waiting. The one named "init" is an init container. */
function plan(states, { owner, events = [], cause, secret = SECRET } = {}) {
  const [init, regular] = [true, false].map((isInit) =>
    Object.keys(states).filter((name) => (name === "init") === isInit),
  );
  const containers = (names) => names.map((name) => ({ name, image: imageOf(name) }));
  const statuses = (names) =>
    names.map((name) => ({ name, state: states[name] ? { waiting: { reason: states[name] } } : { running: {} } }));
  const pod = {
    metadata: {
      namespace: "shop",
      ownerReferences: owner && [
        { apiVersion: VERSIONS[owner] ?? "apps/v1", kind: owner.split(" ").at(-1), controller: true },
      ],
    },
    spec: { initContainers: containers(init), containers: containers(regular), imagePullSecrets: [{ name: secret }] },
    status: { initContainerStatuses: statuses(init), containerStatuses: statuses(regular) },
  };
  const candidates = waitingIn(pod).map((one) => ({ ...one, image: one.slot.image, loss: cause && { cause } }));
  const repair = planRepair(pod, candidates, events);
  return repair && [repair.change.map(({ slot }) => slot.name).join(), repair.replace];
}

test("only a container that cannot have started is changed", () => {
  expect(plan({ a: "ErrImagePull", b: "ContainerCreating", c: undefined }, { cause: "missing" })).toEqual([
    "a",
    undefined,
  ]);
  expect(plan({ init: "ImagePullBackOff", a: "PodInitializing" }, { cause: "missing" })).toEqual(["init,a", undefined]);
  expect(plan({ init: "ImagePullBackOff", a: "PodInitializing" })).toEqual(["init", undefined]);
  expect(plan({ a: "CrashLoopBackOff" }, { cause: "missing" })).toBeUndefined();
});

test.each([
  "Source image rejected: A signature was required, but no signature exists",
  "pull QPS exceeded",
  "no match for platform in manifest: not found",
])("a copy is no answer to %s", (message) => {
  const containerStatuses = [{ name: "a", state: { waiting: { reason: "ErrImagePull", message } } }];
  expect(
    waitingIn({ spec: { containers: [{ name: "a", image: imageOf("a") }] }, status: { containerStatuses } }),
  ).toEqual([]);
});

test("a pod hangs only if its node is pulling from a registry that does not answer", () => {
  const [states, pulling] = [{ a: "ContainerCreating" }, event("Pulling", "a")];
  const options = { owner: "ReplicaSet", cause: "unreachable" };
  expect(plan(states, options)).toBeUndefined();
  expect(plan(states, { ...options, events: [pulling, event("Pulled", "a")] })).toBeUndefined();
  expect(plan(states, { ...options, events: [pulling], cause: "throttled" })).toBeUndefined();
  expect(plan(states, { ...options, events: [pulling, event("Failed", "a")] })).toEqual(["a", undefined]);
  expect(plan(states, { ...options, events: [pulling] })).toEqual(["", "gracefully"]);
});

test.each([
  ["StatefulSet", [], ["", "now"]],
  ["StatefulSet", [event("Started", "a")], ["b", "impossible"]],
  ["Job", [event("Started", "a")], ["b", "impossible"]],
  ["ReplicaSet", [event("Started", "a")], ["", "gracefully"]],
  ["a vendor's StatefulSet", [], ["b", "impossible"]],
  ["Database", [], ["b", "impossible"]],
  [undefined, [], ["b", "impossible"]],
])("a hanging pod of %s with the events %j", (owner, more, repair) => {
  const options = { owner, cause: "unreachable", events: [event("Pulling", "b"), ...more] };
  expect(plan({ a: "ContainerCreating", b: "ContainerCreating" }, options)).toEqual(repair);
});

test("a pod that was admitted with no secret for Berth's registry is replaced", () => {
  expect(plan({ a: "ErrImagePull" }, { owner: "ReplicaSet", secret: "other" })).toEqual(["", "gracefully"]);
  expect(plan({ a: "ErrImagePull" }, { secret: "other" })).toEqual(["", "impossible"]);
});
