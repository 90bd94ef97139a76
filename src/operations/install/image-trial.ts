import { formatReference, parseReference, tryParseReference } from "#core/images/reference";
import { Pods } from "#core/kinds/kubernetes";
import { keyOf, pathOf } from "#core/kinds/objects";
import { withoutSidecars } from "#core/kinds/pod-status";
import type { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { sameJson } from "#core/support/json";
import { VERSION } from "#core/support/version";
import { type WaitOptions, waitFor } from "#core/support/wait";
import { deleteProbes } from "#operations/platform/probes";
import { locate } from "#runtime/registry-client/client";
import { BERTH_NAMESPACE, podLabelsOf, podSelectorOf } from "./names.ts";
import type { InstallSettings } from "./plan.ts";
import { whyPodNotReady } from "./readiness.ts";
import { podSpec } from "./workloads.ts";

const TRIAL = { namespace: BERTH_NAMESPACE, name: "image-trial" };
const CANNOT_PULL = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName"];

/** Runs Berth's image on a node before a working server is stopped for it. Returns the image's name by digest. */
export async function tryImage(kube: KubeClient, settings: InstallSettings, wait: WaitOptions): Promise<string> {
  const { image } = settings;
  const container = { name: "berth", args: ["--version"], imagePullPolicy: "Always" };
  const create = () =>
    kube.create(Pods, {
      metadata: { namespace: BERTH_NAMESPACE, generateName: `${TRIAL.name}-`, labels: podLabelsOf(TRIAL) },
      spec: podSpec(settings, container, [], { restartPolicy: "Never", automountServiceAccountToken: false }),
    });
  try {
    const key = keyOf(await waitFor("a pod to be admitted", create, wait));
    const ended = async () => {
      const pod = withoutSidecars(await kube.get(Pods, key), container.name);
      const { state, imageID = "" } = pod.status?.containerStatuses?.[0] ?? {};
      if (state?.terminated?.exitCode === 0) return { imageID };
      const problem = await whyPodNotReady(kube, pod);
      if (state?.terminated || CANNOT_PULL.includes(state?.waiting?.reason ?? "")) return { problem };
      throw new Failure(problem);
    };
    const { imageID = "", problem } = await waitFor(`a node to run ${image}`, ended, wait);
    if (problem) throw new Failure(`a node cannot run ${image}: ${problem}`);
    const options = { query: { container: container.name }, accept: "*/*" };
    const version = (await kube.request<string>("GET", pathOf(Pods, key, "log"), options)).trim();
    if (version !== VERSION)
      throw new Failure(`${image} is not Berth ${VERSION}, as this command is; use its own version`);
    return pinToImageId(image, imageID);
  } finally {
    await deleteProbes(kube, Pods, { ...podSelectorOf(TRIAL), gracePeriodSeconds: 0 });
  }
}

/** Adds the digest of a container's `imageID`, unless that names another repository, whose digests may differ. */
export function pinToImageId(image: string, imageId: string): string {
  const [asked, got] = [parseReference(image), tryParseReference(imageId)];
  if (asked.digest || !got?.digest || !sameJson(locate(asked), locate(got))) return image;
  return formatReference({ ...asked, digest: got.digest });
}
