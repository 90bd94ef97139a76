import { Progress } from "@patternfly/react-core";
import { Link, useSearchParams } from "wouter";
import { Pods, ReplicaSets, ReplicationControllers } from "#core/kinds/kubernetes";
import { keyOf, pathOf } from "#core/kinds/objects";
import { sh } from "#core/support/shell";
import { CancelRollout, RetryRollout, Scale, StartRollout, Undo } from "../actions/rollouts.tsx";
import { DeploymentConfigs } from "../api/kinds.ts";
import type { ApiReader } from "../api/kube.ts";
import { useSession } from "../api/session.ts";
import { useQuery } from "../api/use-query.ts";
import { WORKLOAD_TYPES } from "../api/workloads.ts";
import { type RevisionView, revisionsOf } from "../model/revisions.ts";
import {
  podStatus,
  progressOf,
  type WorkloadObject,
  type WorkloadView,
  workloadStatus,
  workloadsOf,
} from "../model/workloads.ts";
import { Opens } from "../parts/dialog.tsx";
import { Why } from "../parts/findings.tsx";
import { Frame, Panel } from "../parts/frame.tsx";
import { Listing } from "../parts/listing.tsx";
import { Log } from "../parts/log.tsx";
import { ImageName, PodList, usePodUsage } from "../parts/pods.tsx";
import { Empty, Loaded, NoCluster } from "../parts/states.tsx";
import { Ago, Status, sentence } from "../parts/text.tsx";
import { objectPath, projectBreadcrumbs } from "../paths.ts";

interface Props {
  kind: "DeploymentConfig" | "Deployment";
  project: string;
  name: string;
}

interface Rollout {
  workload: WorkloadView;
  revisions: RevisionView[];
}

async function readRollout(api: ApiReader, { kind, project: namespace, name }: Props): Promise<Rollout> {
  const [object, pods, revisions] = await Promise.all([
    api.get(WORKLOAD_TYPES[kind], { namespace, name }),
    api.list(Pods, { namespace }),
    kind === "Deployment" ? api.list(ReplicaSets, { namespace }) : api.list(ReplicationControllers, { namespace }),
  ]);
  const [workload] = workloadsOf([{ ...object, kind } as WorkloadObject], pods) as [WorkloadView];
  return { workload, revisions: revisionsOf(workload, revisions) };
}

export function RolloutPage(props: Props) {
  const { project, name, kind } = props;
  const { hasCluster } = useSession();
  const query = useQuery([props], async (api) => (hasCluster ? readRollout(api, props) : undefined));
  return (
    <Frame
      title={name}
      above={projectBreadcrumbs(project)}
      about={kind}
      badge={query.data && <Status of={workloadStatus(query.data.workload)} />}
      actions={query.data && <Actions {...query.data} />}
    >
      {hasCluster ? (
        <Loaded query={query}>{(rollout) => rollout && <Body {...rollout} />}</Loaded>
      ) : (
        <NoCluster lacks="rollouts" />
      )}
    </Frame>
  );
}

function Actions({ workload, revisions: [latest] }: Rollout) {
  const tone = workload.kind === "DeploymentConfig" ? latest?.verdict.tone : undefined;
  return (
    <>
      {latest && tone === "busy" && (
        <Opens size="default" isDanger dialog={<CancelRollout workload={workload} revision={latest} />}>
          Cancel rollout
        </Opens>
      )}
      {latest && (tone === "danger" || tone === "warning") && (
        <Opens size="default" dialog={<RetryRollout workload={workload} revision={latest} />}>
          Retry
        </Opens>
      )}
      <Opens size="default" dialog={<Scale workload={workload} />}>
        Scale
      </Opens>
      <Opens size="default" variant="primary" dialog={<StartRollout workload={workload} />}>
        Start rollout
      </Opens>
    </>
  );
}

function Body({ workload, revisions }: Rollout) {
  const { kind, namespace, name, wanted, pods } = workload;
  const [search] = useSearchParams();
  const usageOf = usePodUsage(namespace);
  const [latest] = revisions;
  const shown = revisions.find(({ version }) => String(version) === search.get("revision")) ?? latest;
  const verdicts = [workloadStatus(workload), ...pods.map(podStatus)];
  const isFailing =
    verdicts.some(({ tone }) => tone === "danger") || progressOf(workload)?.reason === "WaitingForInfrastructure";
  const message = progressOf(workload)?.message;
  return (
    <>
      {isFailing && <Why project={namespace} object={`${kind}/${name}`} />}
      <Panel title="Progress">
        {latest && wanted > 0 && (
          <Progress
            title={`Revision ${latest.version}`}
            max={wanted}
            value={Math.min(latest.ready, wanted)}
            label={`${latest.ready} of ${wanted} ready`}
            valueText={`${latest.ready} of ${wanted} pods ready`}
            variant={
              latest.verdict.tone === "success" || latest.verdict.tone === "danger" ? latest.verdict.tone : undefined
            }
          />
        )}
        {message && <p className="subtle">{sentence(message)}</p>}
        <PodList label="Pods" pods={pods} usageOf={usageOf} />
      </Panel>
      <Panel title="Revisions">
        <Listing
          label="Revisions"
          items={revisions}
          step={10}
          empty={
            <Empty title="It has not rolled out yet" command={sh`oc rollout latest -n ${namespace} ${`dc/${name}`}`} />
          }
          columns={{
            Revision: ({ version }) => version,
            Status: ({ verdict }) => <Status of={verdict} />,
            Pods: ({ ready, wanted }) => (wanted > 0 ? `${ready} of ${wanted}` : "–"),
            Image: ({ template }) => <ImageName image={template?.spec?.containers[0]?.image ?? ""} />,
            Cause: ({ cause }) => cause,
            Created: ({ created }) => <Ago time={created} />,
            Actions: (revision) => (
              <>
                {revision !== latest && (
                  <Opens variant="link" dialog={<Undo workload={workload} revision={revision} />}>
                    Undo to this
                  </Opens>
                )}
                {kind === "DeploymentConfig" && (
                  <Link href={`${objectPath(workload)}?revision=${revision.version}`}>Log</Link>
                )}
              </>
            ),
          }}
        />
      </Panel>
      {shown && <RevisionLog workload={workload} revision={shown} />}
    </>
  );
}

/** A DeploymentConfig has a log of its own. For a Deployment, this shows the newest pod's. */
function RevisionLog({ workload, revision }: { workload: WorkloadView; revision: RevisionView }) {
  if (workload.kind === "DeploymentConfig") {
    const query = { version: String(revision.version), nowait: "true" };
    return (
      <Panel title={`Log of ${revision.name}`}>
        <Log path={pathOf(DeploymentConfigs, workload, "log")} query={query} isLive />
      </Panel>
    );
  }
  const pod = workload.pods.find((one) => keyOf(one).name.startsWith(revision.name));
  return (
    pod && (
      <Panel title={`Log of ${keyOf(pod).name}`}>
        <Log path={pathOf(Pods, keyOf(pod), "log")} query={{ container: pod.spec?.containers[0]?.name ?? "" }} isLive />
      </Panel>
    )
  );
}
