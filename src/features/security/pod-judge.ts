import type { Pod, PodSpec } from "kubernetes-types/core/v1.js";
import { controllerOf } from "#core/kinds/objects";
import { accountNameOf } from "#core/kinds/pod-spec";
import type { User } from "#runtime/auth/authority";
import { serviceAccountUser } from "#runtime/auth/service-account";
import { type Case, chooseScc } from "./choose.ts";
import { withDefaults, withEphemeralDefaults } from "./defaults.ts";
import type { FindRanges } from "./range-allocator.ts";
import type { MayUse } from "./rights.ts";
import { nameOf, SCC_ANNOTATION, type Scc } from "./schema.ts";
import { BUILD_SCC } from "./stock.ts";

export interface PodRequest {
  object: Pod;
  /** Absent for a creation. */
  oldObject?: Pod;
  namespace?: string;
  user: User;
}

export interface JudgeSources {
  listSccs(): Promise<Scc[]>;
  findRanges: FindRanges;
  mayUse: MayUse;
  /** Who the cluster takes the server for. */
  serverName: string;
}

const KUBERNETES_CONTROLLER = /^system:(kube-controller-manager$|serviceaccount:kube-system:)/;

/** Holds the pods of projects to the constraints that their creator or their service account may use. */
export class PodJudge {
  readonly #sources: JudgeSources;

  constructor(sources: JudgeSources) {
    this.#sources = sources;
  }

  /** The pod with the defaults of the constraint that admits it. */
  async complete(request: PodRequest): Promise<Pod> {
    const { object: pod, oldObject: before } = request;
    const given = specOf(pod);
    const { scc, spec } = await this.#choose(request, before && sccOf(before), (limits) =>
      before ? withEphemeralDefaults(given, specOf(before), limits) : withDefaults(given, limits),
    );
    // It records how the pod was first admitted, whatever anyone writes there.
    const name = (before && sccOf(before)) ?? nameOf(scc);
    const annotations = { ...pod.metadata?.annotations, [SCC_ANNOTATION]: name };
    return { ...pod, metadata: { ...pod.metadata, annotations }, spec };
  }

  /** Refuses a pod that, exactly as it is, fits no constraint. Another webhook may have changed it after `complete`. */
  async check(request: PodRequest): Promise<void> {
    await this.#choose(request, sccOf(request.object), () => specOf(request.object));
  }

  async #choose(
    { object: pod, namespace = "", user }: PodRequest,
    first: string | undefined,
    complete: Case["complete"],
  ) {
    const { listSccs, findRanges, mayUse, serverName } = this.#sources;
    const account = serviceAccountUser(namespace, accountNameOf(pod.spec));
    const users = this.#actsForAnother(user, pod) ? [account] : [user, account];
    const isBuild = user.name === serverName && controllerOf(pod)?.kind === "Build";
    const [sccs, ranges] = await Promise.all([isBuild ? [BUILD_SCC] : listSccs(), findRanges(namespace)]);
    async function anyMayUse(scc: Scc): Promise<boolean> {
      if (scc === BUILD_SCC) return true;
      for (const one of users) if (await mayUse(one, scc, namespace)) return true;
      return false;
    }
    return chooseScc({ pod, project: namespace, ranges, sccs, first, complete, mayUse: anyMayUse });
  }

  /** A controller lends no rights, however many it has. The server may run with an administrator's own credentials. */
  #actsForAnother({ name }: User, { metadata }: Pod): boolean {
    const isController = name === this.#sources.serverName || KUBERNETES_CONTROLLER.test(name);
    return isController && Boolean(metadata?.ownerReferences?.length);
  }
}

function specOf({ spec }: Pod): PodSpec {
  return { containers: [], ...spec };
}

function sccOf({ metadata }: Pod): string | undefined {
  return metadata?.annotations?.[SCC_ANNOTATION];
}
