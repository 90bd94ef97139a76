import { expect, test } from "vitest";
import { ensureRepository } from "#core/images/repositories";
import { image } from "#core/images/testing/content";
import { APP, bareContext } from "#services/holds/testing/bare-context";
import { CacheGuard } from "./cache-guard.ts";
import { forcedPullsOf, pullHistories } from "./pull-history.ts";

const PRIVATE = "quay.example/team/app";
const podOf = (image, imagePullPolicy = "Never") => ({
  spec: { containers: [{ name: "main", image, imagePullPolicy }] },
});

async function policyFor(guard, image) {
  const pod = podOf(image);
  await guard.complete("team", pod, undefined);
  return pod.spec.containers[0].imagePullPolicy;
}

function record({ store }, ran) {
  return store.write((tx) => pullHistories.put(tx, { metadata: { name: PRIVATE }, withLogin: ["owner"], ran }));
}

test("a repository that another project has a login for is pulled until this one has run it", async () => {
  const { context, repository } = await bareContext();
  const guard = new CacheGuard(context, false);
  expect(await policyFor(guard, `${PRIVATE}:v1`)).toBe("Never");
  await record(context, []);
  expect(await policyFor(guard, `${PRIVATE}:v1`)).toBe("Always");
  expect(await policyFor(guard, "quay.example/team/public")).toBe("Never");
  expect(await policyFor(new CacheGuard(context, true), `${PRIVATE}:v1`)).toBe("Never");
  await record(context, [repository.projectUid]);
  expect(await policyFor(guard, `${PRIVATE}:v1`)).toBe("Never");
});

test("a name in Berth's registry is pulled if it is missing, or was an earlier project's", async () => {
  const { context, registry, repository } = await bareContext();
  const earlier = await context.store.write((tx) => ensureRepository(tx, { ...repository, projectUid: "earlier" }));
  const ours = image(["ours"]);
  await registry.push(earlier, image(["theirs"]), "reused");
  for (const tag of ["reused", "new"]) await registry.push(repository, ours, tag);
  const guard = new CacheGuard(context, true);
  const names = [":missing", ":reused", ":new", `:reused@${ours.digest}`];
  const policies = await Promise.all(names.map((name) => policyFor(guard, `${APP}${name}`)));
  expect(policies).toEqual(["Always", "Always", "Never", "Never"]);
});

test.each([PRIVATE, `${APP}:missing`])("a running pod gets %s only in a container that pulls it", async (wanted) => {
  const { context } = await bareContext();
  await record(context, []);
  const guard = new CacheGuard(context, false);
  const before = podOf("public");
  await expect(guard.check("team", podOf(wanted), before)).rejects.toThrow("imagePullPolicy is not Always");
  await guard.check("team", podOf(wanted, "Always"), podOf("public", "Always"));

  const debugged = { spec: { ...podOf(wanted).spec, ephemeralContainers: [{ name: "debug", image: wanted }] } };
  await guard.complete("team", debugged, podOf(wanted));
  await guard.check("team", debugged, podOf(wanted));
  expect(debugged.spec).toMatchObject({ ...podOf(wanted).spec, ephemeralContainers: [{ imagePullPolicy: "Always" }] });
});

test("a new pod says which pulls were forced, also on a second call, and never on its author's word", async () => {
  const { context, repository } = await bareContext();
  const guard = new CacheGuard(context, false);
  const [forced, chosen] = [podOf(PRIVATE), podOf(PRIVATE, "Always")];
  await record(context, []);
  for (const pod of [forced, forced, chosen]) await guard.complete("team", pod, undefined);
  expect([forced, chosen].map(forcedPullsOf)).toEqual([["main"], []]);
  await record(context, [repository.projectUid]);
  await guard.complete("team", forced, undefined);
  expect(forcedPullsOf(forced)).toEqual([]);
});
