import type { Node } from "kubernetes-types/core/v1.js";
import { describe, expect, test } from "vitest";
import { WORKLOAD_TYPES, type Workload } from "#core/kinds/workloads";
import { reportOf } from "./findings.ts";
import { needsOf } from "./needs.ts";

describe("what a workload needs", () => {
  const node = (arch: string, ...taints) => ({
    metadata: { labels: { "kubernetes.io/arch": arch } },
    spec: { taints },
  });
  const nodes = new Map<string, Node[]>([
    ["linux/amd64", [node("amd64", { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" })]],
    ["linux/arm64", [node("arm64")]],
    ["windows/amd64", [node("amd64", { key: "os", value: "windows", effect: "NoSchedule" })]],
  ]);
  const spec = { containers: [{ name: "app", image: "app" }] };
  const needs = (kind: string, workload: object) =>
    needsOf(WORKLOAD_TYPES.find((type) => type.kind === kind) ?? expect.unreachable(), workload as Workload, nodes);

  test("the platforms that its selector, affinity and tolerations allow", () => {
    const matchExpressions = [{ key: "kubernetes.io/arch", operator: "NotIn", values: ["arm64"] }];
    const affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } },
    };
    const platforms = (more: object) => needs("Pod", { spec: { ...spec, ...more } })[0]?.platforms;
    expect(platforms({})).toEqual(["linux/amd64", "linux/arm64"]);
    expect(platforms({ nodeSelector: { "kubernetes.io/arch": "arm64" } })).toEqual(["linux/arm64"]);
    expect(platforms({ affinity })).toEqual(["linux/amd64"]);
    expect(platforms({ tolerations: [{ key: "os", value: "windows" }] })).toContain("windows/amd64");
    expect(platforms({ tolerations: [{ key: "os", value: "other" }] })).not.toContain("windows/amd64");
  });

  test("nothing, once it has finished", () => {
    const conditions = [{ type: "Complete", status: "True" }];
    expect(needs("Pod", { spec, status: { phase: "Succeeded" } })).toEqual([]);
    expect(needs("Job", { spec: { template: { spec } }, status: { conditions } })).toEqual([]);
  });

  test("a fault is a problem for a dormant workload, and a warning for an old revision", () => {
    const dormant = { spec: { replicas: 0, template: { spec } } };
    const fault = { cause: "tag-not-found", summary: "" } as const;
    const check = (kind: string, workload: object) =>
      reportOf({ checked: needs(kind, workload).map((need) => ({ need, fault })) });
    expect(check("CronJob", { spec: { jobTemplate: dormant } })).toMatchObject({ ok: false, problems: [fault] });
    const revision = { ...dormant, metadata: { ownerReferences: [{ controller: true }] } };
    expect(check("ReplicaSet", revision)).toMatchObject({ ok: true, warnings: [fault] });
  });
});
