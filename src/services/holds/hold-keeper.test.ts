import { describe, expect, test } from "vitest";
import { ADMISSION_HOLD_MS } from "#core/images/cluster-holds";
import type { Digest } from "#core/images/digest";
import { Pods } from "#core/kinds/kubernetes";
import type { Workload } from "#core/kinds/workloads";
import { SYSTEM_USER } from "#runtime/auth/authority";
import { admitWorkload, type WorkloadWrite } from "./admission.ts";
import { HoldKeeper, type ObservedObject, versionOf } from "./hold-keeper.ts";
import { holderOf } from "./holder-of.ts";
import { plainHolds } from "./object-holds.ts";
import { APP, bareContext, NAMES, ONE, TWO } from "./testing/bare-context.ts";

function pod(version: number, digest?: Digest, uid = "first"): Workload {
  const containers = [{ name: "app", image: digest ? `${APP}@${digest}` : "example.com/other" }];
  return {
    kind: "Pod",
    metadata: { namespace: "prod", name: "web", uid, resourceVersion: String(version) },
    spec: { containers },
  };
}

function seen(workload: Workload): ObservedObject {
  return { holder: holderOf(Pods, workload), ...versionOf(workload), holds: plainHolds(Pods, workload, NAMES) };
}

async function setUp() {
  const bare = await bareContext();
  const keeper = await HoldKeeper.open(bare.context.store, { source: "cluster", resource: "pods" });
  const warnings: string[] = [];
  return {
    ...bare,
    keeper,
    warnings,
    list: (version: number, ...pods: Workload[]) =>
      keeper.reconcile(async () => ({ version, objects: pods.map(seen) })),
    watch: (workload: Workload) => keeper.notice(seen(workload)),
    admit: (object: Workload, more: Partial<WorkloadWrite> = {}) =>
      admitWorkload(bare.context, {
        object,
        user: SYSTEM_USER,
        dryRun: false,
        warn: (text) => warnings.push(text),
        ...more,
      }),
    isHeld: async (digest: Digest) => (await bare.holdersOf(digest)).length > 0,
  };
}

describe("a watch and a list in either order", () => {
  test("a watch that is behind does not undo a list", async () => {
    const { list, watch, isHeld } = await setUp();
    await list(9, pod(9, TWO));
    await watch(pod(5, ONE));
    expect([await isHeld(ONE), await isHeld(TWO)]).toEqual([false, true]);
  });

  test("a slow list does not release what the watch has seen since", async () => {
    const { keeper, watch, isHeld } = await setUp();
    await keeper.reconcile(async () => {
      await watch(pod(9, ONE));
      return { version: 5, objects: [] };
    });
    expect(await isHeld(ONE)).toBe(true);
  });

  test("a list is believed when a restored cluster's versions have run backwards", async () => {
    const { list, watch, isHeld } = await setUp();
    await watch(pod(900, ONE));
    await list(5, pod(5, TWO));
    expect([await isHeld(ONE), await isHeld(TWO)]).toEqual([false, true]);
  });

  test("the next list makes up for a write that failed", async () => {
    const { registry, list, watch, isHeld } = await setUp();
    registry.beforeEffect = () => expect.unreachable("the disk is full");
    await expect(watch(pod(1, ONE))).rejects.toThrow();
    registry.beforeEffect = () => undefined;
    await list(1, pod(1, ONE));
    expect(await isHeld(ONE)).toBe(true);
  });

  test("a burst of changes ends in the last", async () => {
    const { watch, isHeld } = await setUp();
    await Promise.all([pod(1, ONE), pod(2), pod(3, TWO)].map(watch));
    expect([await isHeld(ONE), await isHeld(TWO)]).toEqual([false, true]);
  });
});

describe("prune races a new reference: an admitted write", () => {
  test("is held through a list that came too early, and no longer than its object", async () => {
    const { admit, list, watch, isHeld } = await setUp();
    await admit(pod(0, ONE));
    await list(4);
    expect(await isHeld(ONE)).toBe(true);
    await watch(pod(5, ONE));
    await watch(pod(6));
    expect(await isHeld(ONE)).toBe(false);
  });

  test("is not released by a watch that replays older states, which named the image too", async () => {
    const { admit, watch, isHeld } = await setUp();
    await admit(pod(2, ONE), { oldObject: pod(2, TWO) });
    for (const older of [pod(1, ONE), pod(2, TWO)]) await watch(older);
    expect(await isHeld(ONE)).toBe(true);
  });

  test("is not released by an earlier object of the same name", async () => {
    const { admit, watch, isHeld } = await setUp();
    await admit(pod(0, ONE, "second"));
    for (const older of [pod(1, ONE), pod(2)]) await watch(older);
    expect(await isHeld(ONE)).toBe(true);
  });

  test("ends by itself if it is never stored", async () => {
    const { registry, admit, isHeld } = await setUp();
    await admit(pod(0, ONE));
    registry.now += ADMISSION_HOLD_MS;
    expect(await isHeld(ONE)).toBe(false);
  });

  test("writes nothing for a dry run, another registry or an image that was named already", async () => {
    const { context, admit } = await setUp();
    const { commits } = context.store;
    await admit(pod(0, ONE), { dryRun: true });
    await admit(pod(0));
    await admit(pod(1, ONE), { oldObject: pod(1, ONE) });
    expect(context.store.commits).toBe(commits);
  });

  test("tells only someone who may pull an image that it is missing", async () => {
    const { admit, warnings } = await setUp();
    await admit(pod(0, ONE), { user: { name: "stranger", groups: [] } });
    await admit(pod(0, TWO));
    expect(warnings).toEqual([`the image team/app@${TWO} is not in the registry`]);
  });
});
