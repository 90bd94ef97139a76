import { useState } from "react";
import { Link, useLocation } from "wouter";
import { keyOf, pathOf } from "#core/kinds/objects";
import { ProjectRequests, Projects } from "../api/kinds.ts";
import { withType, write } from "../api/kube.ts";
import { useQuery } from "../api/use-query.ts";
import { Confirm, Field, Opens } from "../parts/dialog.tsx";
import { Frame } from "../parts/frame.tsx";
import { Listing } from "../parts/listing.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Ago, Status } from "../parts/text.tsx";
import { projectPath } from "../paths.ts";

export function ProjectsPage() {
  const query = useQuery([], (api) => api.list(Projects));
  const create = (
    <Opens dialog={<CreateProject />} variant="primary" size="default">
      Create project
    </Opens>
  );
  return (
    <Frame title="Projects" actions={create}>
      <Loaded query={query}>
        {(projects) => (
          <Listing
            label="Projects"
            items={projects}
            empty={<Empty title="You have no projects yet" command="oc new-project NAME" />}
            columns={{
              Name: (project) => (
                <>
                  <Link href={projectPath(keyOf(project).name)}>{keyOf(project).name}</Link>{" "}
                  {project.metadata?.deletionTimestamp && <Status of={{ tone: "plain", text: "Terminating" }} />}
                </>
              ),
              "Display name": ({ metadata }) => metadata?.annotations?.["openshift.io/display-name"],
              "Created by": ({ metadata }) => metadata?.annotations?.["openshift.io/requester"],
              Created: ({ metadata }) => <Ago time={metadata?.creationTimestamp} />,
            }}
          />
        )}
      </Loaded>
    </Frame>
  );
}

function CreateProject() {
  const [, navigate] = useLocation();
  const [name, setName] = useState("");
  const [displayName, setDisplayName] = useState("");
  async function act(): Promise<string> {
    await write("POST", pathOf(ProjectRequests), withType(ProjectRequests, { metadata: { name }, displayName }));
    navigate(projectPath(name));
    return `Created the project ${name}`;
  }
  return (
    <Confirm title="Create a project" verb="Create" isReady={name !== ""} act={act}>
      <Field label="Name" value={name} onValue={(text) => setName(text.trim())} autoFocus />
      <Field label="Display name (optional)" value={displayName} onValue={setDisplayName} />
    </Confirm>
  );
}
