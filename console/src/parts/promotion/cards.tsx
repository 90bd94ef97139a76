import type { ReactNode } from "react";
import { Link } from "wouter";
import { count } from "#core/support/amounts";
import { StartBuild } from "../../actions/builds.tsx";
import { Promote, RestoreTag, RollBack } from "../../actions/tags.tsx";
import type { Promotion } from "../../api/promotion.ts";
import { useSession } from "../../api/session.ts";
import { buildStatus, commitOfBuild, headlineOf } from "../../model/builds.ts";
import type { PromotionStage, StageWorkload } from "../../model/promotion.ts";
import type { StreamName } from "../../model/references.ts";
import { workloadStatus } from "../../model/workloads.ts";
import { objectPath } from "../../paths.ts";
import { Opens } from "../dialog.tsx";
import { Ago, BuildLink, Status } from "../text.tsx";
import { Chip, useHue } from "./chip.tsx";

interface CardProps {
  title: string;
  /** The image whose colour the card takes. */
  digest: string | undefined;
  badge?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

function Card({ title, digest, badge, actions, children }: CardProps) {
  return (
    <li className={`station ${useHue(digest)}`} aria-label={title}>
      <div className="row spread">
        <h2>{title}</h2>
        {badge}
      </div>
      {children}
      {actions && <div className="row actions">{actions}</div>}
    </li>
  );
}

/** The newest commit that was built, or is being built. */
export function CommitCard({ source, releases, ahead: [building] }: Promotion) {
  const digest = building ? undefined : source.tag?.digest;
  const commit = building ? commitOfBuild(building) : releases.find((one) => one.digest === digest)?.commit;
  return (
    <Card title="Commit" digest={commit && digest}>
      {commit ? (
        <div className="stack tight">
          <code className="commit">{commit.id.slice(0, 7)}</code>
          <p className="message">{headlineOf(commit)}</p>
          {commit.author && <p className="subtle small">by {commit.author}</p>}
        </div>
      ) : (
        <p className="subtle">{building ? "The build has not named its commit." : "No image names its commit."}</p>
      )}
    </Card>
  );
}

export function BuildCard({ source: { name, tag }, config, latestBuild: build }: Promotion) {
  return (
    <Card
      title="Build"
      digest={tag?.digest}
      badge={build && <Status of={buildStatus(build)} />}
      actions={config && <Opens dialog={<StartBuild config={config} />}>Start build</Opens>}
    >
      <div className="stack tight">
        {tag?.digest ? <Chip digest={tag.digest} isLarge /> : <p className="subtle">No image yet.</p>}
        {tag && (
          <p className="subtle small">
            tagged <strong>{name}</strong> <Ago time={tag.time} />
          </p>
        )}
      </div>
      <div className="runs">
        <h3>Latest build</h3>
        {build ? (
          <div className="row spread">
            <BuildLink build={build} />
            <span className="subtle small">
              <Ago time={build.metadata?.creationTimestamp} />
            </span>
          </div>
        ) : (
          <p className="subtle">{tag ? `None. The image came from ${tag.user}.` : "None."}</p>
        )}
      </div>
    </Card>
  );
}

export function StageCard({ stream, stage }: { stream: StreamName; stage: PromotionStage }) {
  const { hasCluster } = useSession();
  const { name, tag, runners, verdict, offer } = stage;
  const earlier = [...new Set(tag?.earlier)].filter((digest) => digest !== tag?.digest);
  const actions = (
    <>
      {offer && (
        <Opens
          variant="primary"
          aria-label={`Promote ${offer.from} to ${name}`}
          dialog={<Promote stream={stream} to={name} {...offer} />}
        >
          Promote {offer.from}
        </Opens>
      )}
      {tag?.deleted && (
        <Opens variant="link" isInline dialog={<RestoreTag stream={stream} tag={tag} />}>
          Restore tag
        </Opens>
      )}
      {earlier.length > 0 && (
        <Opens
          variant="link"
          isInline
          aria-label={`Roll back ${name}`}
          dialog={<RollBack stream={stream} tag={name} earlier={earlier} />}
        >
          Roll back
        </Opens>
      )}
    </>
  );
  return (
    <Card
      title={name}
      digest={tag?.deleted ? undefined : tag?.digest}
      badge={(hasCluster || tag?.deleted) && <Status of={verdict} />}
      actions={actions}
    >
      <div className="stack tight">
        {tag?.digest ? (
          <Chip digest={tag.digest} isLarge />
        ) : (
          <p className="subtle wraps">{tag?.source ?? "There is no such tag yet."}</p>
        )}
        {tag && (
          <p className="subtle small wraps">
            {tag.deleted ? "deleted" : "tagged"} <Ago time={tag.time} /> by {tag.user}
          </p>
        )}
      </div>
      {hasCluster && (
        <div className="runs">
          <h3>Really runs</h3>
          {runners.length > 0 ? (
            <StageWorkloads runners={runners} tagged={tag?.digest} />
          ) : (
            <p className="subtle">Nothing follows this tag.</p>
          )}
        </div>
      )}
    </Card>
  );
}

/** A stage's workloads. `tagged` is the image that they run when they are up to date. */
export function StageWorkloads({ runners, tagged }: { runners: StageWorkload[]; tagged?: string }) {
  return (
    <ul className="stack tight">
      {runners.map((runner) => {
        const { workload, running } = runner;
        const verdict = workloadStatus(workload);
        const isBehind = tagged !== undefined && running.some(({ digest }) => digest !== tagged);
        return (
          <li key={`${workload.kind}/${workload.namespace}/${workload.name}`} className="stack tight">
            <Link href={objectPath(workload) ?? ""} className="wraps">
              {workload.namespace}/{workload.name}
            </Link>
            {running.map(({ digest, pods, ready }) => (
              <div key={digest} className="row spread">
                <Chip digest={digest} />
                <span className="small">{ready < pods ? `${ready} of ${pods} ready` : count(pods, "pod")}</span>
              </div>
            ))}
            {verdict.tone !== "success" && <p className={`small note ${verdict.tone}`}>{verdict.text}</p>}
            {verdict.tone === "success" && isBehind && <p className="small note warning">{whyBehind(runner)}</p>}
          </li>
        );
      })}
    </ul>
  );
}

function whyBehind({ workload }: StageWorkload): string {
  return workload.follows.some(({ automatic }) => automatic)
    ? "Not the tag's image"
    : "Not the tag's image: it does not roll out by itself";
}
