import type { RequestOptions } from "node:https";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { type WaitOptions, waitFor, waitForSuccess } from "#core/support/wait";
import { admittedCondition, Routes } from "#features/routes/route";
import { visit } from "#features/routes/visit";
import type { RouterAddresses } from "#runtime/config/router";
import { deleteProbes, PROBE_LABEL } from "./probes.ts";

/** A Service of the platform's project that answers at `/readyz`, and how to trust the router's certificate. */
interface Target {
  service: string;
  termination: "edge" | "reencrypt";
  trust: Pick<RequestOptions, "ca" | "rejectUnauthorized">;
}

/** Proves that the router admits a Route and serves it on both ports. */
export async function verifyRouter(kube: KubeClient, router: RouterAddresses, target: Target, wait: WaitOptions) {
  const { service: name, termination, trust } = target;
  const namespace = PLATFORM_PROJECT;
  const create = () =>
    kube.create(Routes, {
      metadata: { namespace, generateName: "probe-", labels: { [PROBE_LABEL]: "router" } },
      spec: { to: { name }, tls: { termination, insecureEdgeTerminationPolicy: "Allow" } },
    });
  try {
    const route = await waitFor("a test Route to be stored", create, wait);
    const isAdmitted = async () => {
      const verdicts = ((await kube.get(Routes, keyOf(route))).status?.ingress ?? []).map(admittedCondition);
      if (verdicts.some((verdict) => verdict?.status === "True")) return true;
      throw new Failure(verdicts[0]?.message ?? "no router has seen it");
    };
    await waitFor("a test Route to be admitted", isAdmitted, wait);
    for (const scheme of ["http", "https"]) {
      const requireAnswer = async () => {
        const { status } = await visit(router, `${scheme}://${route.spec.host}/readyz`, trust);
        if (status !== 200) throw new Failure(`it answers with status ${status}`);
      };
      await waitForSuccess(`a test Route to answer over ${scheme}`, requireAnswer, wait);
    }
  } finally {
    await deleteProbes(kube, Routes, { namespace, labelSelector: PROBE_LABEL });
  }
}
