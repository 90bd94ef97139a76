import { ImageCopies } from "../api/kinds.ts";
import { orElse } from "../api/kube.ts";
import { useQuery } from "../api/use-query.ts";
import { Panel } from "./frame.tsx";
import { Listing } from "./listing.tsx";
import { Status } from "./text.tsx";

const STATES = {
  Kept: { tone: "success", text: "Kept" },
  OnlyCopy: { tone: "warning", text: "Only the copy is left" },
  Copying: { tone: "busy", text: "Copying" },
  NotKept: { tone: "warning", text: "Not kept" },
  Unused: { tone: "plain", text: "Unused" },
} as const;

/** The images of other registries that a project needs, if there are any. */
export function KeptCopies({ project }: { project: string }) {
  const { data = [] } = useQuery([project], (api) => api.list(ImageCopies, { namespace: project }).catch(orElse([])));
  if (data.length === 0) return null;
  return (
    <Panel title="Kept copies">
      <Listing
        label="Kept copies"
        items={data}
        keyOf={({ spec }) => spec.image}
        columns={{
          Image: ({ spec }) => spec.image,
          State: ({ status }) => <Status of={STATES[status.state]} />,
          "Used by": ({ status }) => status.usedBy.map(({ kind, name }) => `${kind} ${name}`).join(", "),
          Details: ({ status }) => status.message,
        }}
      />
    </Panel>
  );
}
