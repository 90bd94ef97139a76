import { Alert, Button } from "@patternfly/react-core";
import type { Node } from "kubernetes-types/core/v1.js";
import { useState } from "react";
import { Link } from "wouter";
import { Nodes } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { count } from "#core/support/amounts";
import { sum } from "#core/support/collections";
import type { CheckFinding, CheckReport } from "#features/retention/check/schemas";
import { hasCode } from "../api/http.ts";
import { HealthReviews, ImageChecks, ImageStreams, NodeUsage, Projects, StorageReviews } from "../api/kinds.ts";
import { type ApiReader, orElse } from "../api/kube.ts";
import { useSession } from "../api/session.ts";
import { useQuery } from "../api/use-query.ts";
import { cpuOf, memoryOf, USAGE_EVERY_MS } from "../model/usage.ts";
import type { StatusLabel } from "../model/workloads.ts";
import { Frame, Panel } from "../parts/frame.tsx";
import { Listing } from "../parts/listing.tsx";
import { ImageName } from "../parts/pods.tsx";
import { SpaceChart } from "../parts/space.tsx";
import { Empty, Loaded, NoCluster } from "../parts/states.tsx";
import { Ago, ObjectLink, Status, sentence } from "../parts/text.tsx";

const USERS_SHOWN = 5;

export function OverviewPage() {
  const { hasCluster } = useSession();
  return (
    <Frame title="Overview">
      <Check />
      <div className="columns">
        <Parts />
        <Storage />
      </div>
      <Panel title="Nodes">{hasCluster ? <NodeList /> : <NoCluster lacks="nodes or pods" />}</Panel>
    </Frame>
  );
}

function Parts() {
  const query = useQuery([], (api) => api.ask(HealthReviews, {}), { every: 5000 });
  return (
    <Panel title="Health">
      <Loaded query={query}>
        {({ parts }) => (
          <ul className="parts">
            {parts.map(({ name, problem, note }) => (
              <li key={name}>
                <div className="row">
                  <Status of={problem ? { tone: "danger", text: "Failing" } : { tone: "success", text: "Healthy" }} />
                  <span className="name">{name}</span>
                </div>
                {(problem ?? note) && <p className="subtle small">{sentence(problem ?? note ?? "")}</p>}
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Panel>
  );
}

function Storage() {
  const load = (api: ApiReader) => {
    api.dependOn(ImageStreams);
    return api.ask(StorageReviews, {});
  };
  const query = useQuery([], load, { every: 30_000 });
  return (
    <Panel title="Storage" actions={<Link href="/retention">Preview a prune</Link>}>
      <Loaded query={query}>{({ bytes }) => <SpaceChart bytes={bytes} />}</Loaded>
    </Panel>
  );
}

/** Checks the whole cluster if the user may, and else each of the user's projects. */
async function check(api: ApiReader): Promise<CheckReport[]> {
  try {
    return [await api.ask(ImageChecks, {})];
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    const reports = [];
    for (const project of await api.list(Projects))
      reports.push(await api.ask(ImageChecks, { namespace: keyOf(project).name }).catch(orElse(undefined)));
    return reports.filter((report) => report !== undefined);
  }
}

function Check() {
  const [round, setRound] = useState(0);
  // The check runs seldom, since it calls other registries, which limit requests.
  const query = useQuery([round], check, { every: 300_000 });
  const again = (
    <Button variant="secondary" size="sm" onClick={() => setRound(round + 1)}>
      Check again
    </Button>
  );
  return (
    <Panel title="Could a new node pull every image?" actions={again}>
      <Loaded query={query}>
        {(reports) => {
          const checked = count(sum(reports.map((report) => report.checked)), "image");
          const problems = reports.flatMap((report) => report.problems);
          const failing = new Set(problems.map(({ image }) => image)).size;
          const isIncomplete = failing === 0 && reports.some(({ ok }) => !ok);
          const passed = isIncomplete ? `Unknown. Only ${checked} could be checked.` : `Yes. ${checked} checked.`;
          const findings: [StatusLabel["tone"], CheckFinding][] = [
            ...problems.map((finding): ["danger", CheckFinding] => ["danger", finding]),
            ...reports.flatMap(({ warnings }) =>
              warnings.map((finding): ["warning", CheckFinding] => ["warning", finding]),
            ),
          ];
          return (
            <>
              <Alert
                isInline
                isPlain
                component="p"
                variant={failing > 0 ? "danger" : isIncomplete ? "warning" : "success"}
                title={failing > 0 ? `No. It could not pull ${failing} of ${checked}.` : passed}
              />
              {reports
                .flatMap(({ unseen = [] }) => unseen)
                .map((what) => (
                  <p key={what} className="subtle small">
                    Not seen: {what}
                  </p>
                ))}
              <Listing
                label="Findings"
                items={findings}
                step={5}
                columns={{
                  Cause: ([tone, { cause }]) => <Status of={{ tone, text: cause }} />,
                  Image: ([, { image, summary }]) => (
                    <>
                      <ImageName image={image} />
                      <div className="subtle">{sentence(summary)}</div>
                    </>
                  ),
                  "Used by": ([, { usedBy }]) => (
                    <>
                      {usedBy.slice(0, USERS_SHOWN).map((user) => (
                        <div key={JSON.stringify(user)}>
                          <ObjectLink to={user} />
                        </div>
                      ))}
                      {usedBy.length > USERS_SHOWN && `and ${usedBy.length - USERS_SHOWN} more`}
                    </>
                  ),
                }}
              />
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

function nodeStatus({ spec, status }: Node): StatusLabel {
  const holding = status?.conditions?.filter(({ status }) => status === "True").map(({ type }) => type) ?? [];
  if (!holding.includes("Ready")) return { tone: "danger", text: "Not ready" };
  const trouble = holding.find((type) => /Pressure|Unavailable/.test(type)) ?? (spec?.unschedulable && "Cordoned");
  return trouble ? { tone: "warning", text: trouble } : { tone: "success", text: "Ready" };
}

function NodeList() {
  const query = useQuery([], (api) => api.list(Nodes));
  const { data: usage = [] } = useQuery([], (api) => api.list(NodeUsage), { every: USAGE_EVERY_MS });
  const usageOf = (node: Node) => usage.filter((one) => keyOf(one).name === keyOf(node).name);
  return (
    <Loaded query={query}>
      {(nodes) => (
        <Listing
          label="Nodes"
          items={nodes}
          empty={<Empty title="The cluster has no nodes" command="berth node add" />}
          columns={{
            Name: (node) => keyOf(node).name,
            Status: (node) => <Status of={nodeStatus(node)} />,
            CPU: (node) => cpuOf(usageOf(node)),
            Memory: (node) => memoryOf(usageOf(node)),
            Kubelet: ({ status }) => status?.nodeInfo?.kubeletVersion,
            Joined: ({ metadata }) => <Ago time={metadata?.creationTimestamp} />,
          }}
        />
      )}
    </Loaded>
  );
}
