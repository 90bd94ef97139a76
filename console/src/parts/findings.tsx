import { Label } from "@patternfly/react-core";
import { Pods } from "#core/kinds/kubernetes";
import type { Finding } from "#services/diagnose/finding";
import type { CauseReview } from "#services/diagnose/live/schema";
import { CauseReviews } from "../api/kinds.ts";
import { useQuery } from "../api/use-query.ts";
import { Panel } from "./frame.tsx";
import { Loaded } from "./states.tsx";
import { Command, ObjectLink, Status } from "./text.tsx";

const AFFECTED_SHOWN = 8;

/** `berth why` for an object such as "pod/web", or with none for all that is unhealthy in a project. */
export function Why({ project, object }: { project: string; object: string }) {
  const [kind, name] = object.split("/").map((part) => part || undefined);
  const namespace = project || undefined;
  const query = useQuery(
    [project, object],
    (api) => {
      api.dependOn(Pods, { namespace });
      return api.ask(CauseReviews, { namespace, kind, name });
    },
    // Events come after the pod's last change.
    { every: 10_000 },
  );
  return (
    <Panel title="Why">
      <Loaded query={query}>{(report) => <Findings {...report} />}</Loaded>
    </Panel>
  );
}

export function Findings({ findings, unseen }: NonNullable<CauseReview["status"]>) {
  return (
    <>
      {findings.map((finding) => (
        <OneFinding key={`${finding.cause} ${finding.image} ${finding.summary}`} {...finding} />
      ))}
      {unseen.length > 0 && <p className="subtle small wraps">Could not be read: {unseen.join("; ")}</p>}
    </>
  );
}

function OneFinding({ cause, confidence, summary, image, chain, evidence, notes, advice, fix, affected }: Finding) {
  const tone = cause === "healthy" ? "success" : cause === "unknown" ? "plain" : "danger";
  return (
    <article className={`finding stack wraps ${tone}`} aria-label={cause}>
      <div className="row">
        <Status of={{ tone, text: cause }} />
        {confidence === "likely" && <Label variant="outline">likely</Label>}
      </div>
      <h3>{summary}</h3>
      {image && <p className="mono">{image}</p>}
      {chain.length > 1 && <p className="subtle">{chain.join(" → ")}</p>}
      {evidence.length > 0 && <pre className="evidence">{evidence.join("\n")}</pre>}
      {notes.map((note) => (
        <p key={note}>{note}</p>
      ))}
      {advice && <p>{advice}</p>}
      {fix && <Command>{fix}</Command>}
      {affected.length > 0 && (
        <p className="row">
          {affected.slice(0, AFFECTED_SHOWN).map((one) => (
            <ObjectLink key={JSON.stringify(one)} to={one} />
          ))}
          {affected.length > AFFECTED_SHOWN && `and ${affected.length - AFFECTED_SHOWN} more`}
        </p>
      )}
    </article>
  );
}
