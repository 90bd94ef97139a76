import { Link } from "wouter";
import { Services } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { sh } from "#core/support/shell";
import type { Build } from "#features/builds/schema";
import { StartBuild } from "../actions/builds.tsx";
import { Scale } from "../actions/rollouts.tsx";
import { BuildConfigs, Builds, Projects, Routes } from "../api/kinds.ts";
import { type ApiReader, orElse } from "../api/kube.ts";
import { useSession } from "../api/session.ts";
import { useQuery } from "../api/use-query.ts";
import { readWorkloads } from "../api/workloads.ts";
import { buildStatus, configOf, newestFirst, outputOf } from "../model/builds.ts";
import { formatStream, isSameStream, streamIn } from "../model/references.ts";
import { cpuOf, memoryOf } from "../model/usage.ts";
import { urlsOf, type WorkloadView, workloadStatus } from "../model/workloads.ts";
import { KeptCopies } from "../parts/copies.tsx";
import { Opens } from "../parts/dialog.tsx";
import { Facts, Frame, Panel } from "../parts/frame.tsx";
import { Listing } from "../parts/listing.tsx";
import { ImageName, PodList, type UsageOf, usePodUsage } from "../parts/pods.tsx";
import { Empty, Loaded, NoCluster } from "../parts/states.tsx";
import { Ago, BuildLink, Status } from "../parts/text.tsx";
import { objectPath, streamPath } from "../paths.ts";
import { StreamList } from "./streams.tsx";

export function ProjectPage({ project }: { project: string }) {
  const { hasCluster } = useSession();
  const query = useQuery([project], (api) => api.get(Projects, { name: project }));
  const annotations = query.data?.metadata?.annotations ?? {};
  const about = [annotations["openshift.io/display-name"], annotations["openshift.io/description"]];
  return (
    <Frame title={project} above={[["Projects", "/projects"]]} about={about.filter(Boolean).join(" · ")}>
      <Loaded query={query}>
        {() => (
          <>
            <Panel title="Applications">
              {hasCluster ? <Applications project={project} /> : <NoCluster lacks="pods, builds or routes" />}
            </Panel>
            {hasCluster && (
              <Panel title="Builds">
                <BuildList project={project} />
              </Panel>
            )}
            <Panel title="Image streams">
              <StreamList project={project} />
            </Panel>
            {hasCluster && <KeptCopies project={project} />}
          </>
        )}
      </Loaded>
    </Frame>
  );
}

async function readApplications(api: ApiReader, namespace: string) {
  const [workloads, services, routes] = await Promise.all([
    readWorkloads(api, namespace),
    api.list(Services, { namespace }).catch(orElse([])),
    api.list(Routes, { namespace }).catch(orElse([])),
  ]);
  const sources = new Set([namespace, ...workloads.flatMap(({ follows }) => follows.map(({ project }) => project))]);
  const builds = await Promise.all([...sources].map((one) => api.list(Builds, { namespace: one }).catch(orElse([]))));
  return { workloads, services, routes, builds: newestFirst(builds.flat()) };
}

function Applications({ project }: { project: string }) {
  const { routerPorts } = useSession();
  const query = useQuery([project], (api) => readApplications(api, project));
  const usageOf = usePodUsage(project);
  return (
    <Loaded query={query}>
      {({ workloads, services, routes, builds }) =>
        workloads.length === 0 ? (
          <Empty
            title="Nothing runs in this project"
            command={sh`oc new-app -n ${project} --image-stream=PROJECT/STREAM:TAG`}
          />
        ) : (
          workloads.map((workload) => {
            const streams = [...workload.follows, ...workload.images.flatMap((image) => streamIn(image) ?? [])];
            return (
              <Application
                key={`${workload.kind}/${workload.name}`}
                workload={workload}
                urls={urlsOf(workload, services, routes, routerPorts)}
                build={builds.find((build) => streams.some((stream) => isSameStream(outputOf(build), stream)))}
                usageOf={usageOf}
              />
            );
          })
        )
      }
    </Loaded>
  );
}

interface ApplicationProps {
  workload: WorkloadView;
  urls: string[];
  build: Build | undefined;
  usageOf: UsageOf;
}

function Application({ workload, urls, build, usageOf }: ApplicationProps) {
  const { kind, name, object, pods, ready, wanted, follows, images } = workload;
  const version = object.status?.latestVersion ?? object.metadata?.annotations?.["deployment.kubernetes.io/revision"];
  const page = kind.startsWith("Deployment") ? objectPath(workload) : undefined;
  const [followed] = follows;
  return (
    <article className="application stack" aria-label={`${kind} ${name}`}>
      <div className="row spread">
        <div className="row">
          <h3>{page ? <Link href={page}>{name}</Link> : name}</h3>
          <span className="subtle">{kind}</span>
          <Status of={workloadStatus(workload)} />
        </div>
        {kind !== "Pod" && kind !== "DaemonSet" && <Opens dialog={<Scale workload={workload} />}>Scale</Opens>}
      </div>
      <Facts
        of={{
          Pods: `${ready} of ${wanted} ready`,
          CPU: cpuOf(usageOf(pods)),
          Memory: memoryOf(usageOf(pods)),
          "Latest rollout": page && version && <Link href={page}>Revision {version}</Link>,
          "Latest build": build && <BuildWithStatus build={build} />,
          Follows: followed && (followed.automatic || object.spec?.triggers) && (
            <Link href={streamPath(followed, "promotion")}>
              {formatStream(followed)}:{followed.tag}
            </Link>
          ),
          Image: images[0]?.trim() && <ImageName image={images[0]} />,
          Routes:
            urls.length > 0 &&
            urls.map((url) => (
              <a key={url} href={url} target="_blank" rel="noreferrer" className="line">
                {url}
              </a>
            )),
        }}
      />
      <PodList label={`Pods of ${name}`} pods={pods} usageOf={usageOf} />
    </article>
  );
}

function BuildWithStatus({ build }: { build: Build }) {
  return (
    <span className="row">
      <BuildLink build={build} />
      <Status of={buildStatus(build)} />
    </span>
  );
}

function BuildList({ project: namespace }: { project: string }) {
  const query = useQuery([namespace], async (api) => {
    const [configs, builds] = await Promise.all([
      api.list(BuildConfigs, { namespace }),
      api.list(Builds, { namespace }),
    ]);
    const newest = newestFirst(builds);
    const names = configs.map((config) => keyOf(config).name);
    return [
      ...configs.map((config) => ({ config, build: newest.find((build) => configOf(build) === keyOf(config).name) })),
      ...newest
        .filter((build) => !names.includes(configOf(build) ?? ""))
        .map((build) => ({ config: undefined, build })),
    ];
  });
  return (
    <Loaded query={query}>
      {(rows) => (
        <Listing
          label="Builds"
          items={rows}
          empty={<Empty title="Nothing is built in this project" command={sh`oc new-build -n ${namespace} GIT_URL`} />}
          columns={{
            Config: ({ config }) => config?.metadata?.name,
            "Latest build": ({ build }) => (build ? <BuildWithStatus build={build} /> : "None yet"),
            Started: ({ build }) => <Ago time={build?.metadata?.creationTimestamp} />,
            Output: ({ config, build }) => {
              const from = config ?? build;
              const output = from && outputOf(from);
              return output && <Link href={streamPath(output, "promotion")}>{`${output.stream}:${output.tag}`}</Link>;
            },
            Actions: ({ config }) => config && <Opens dialog={<StartBuild config={config} />}>Start build</Opens>,
          }}
        />
      )}
    </Loaded>
  );
}
