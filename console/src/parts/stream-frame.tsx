import type { ReactNode } from "react";
import { Link } from "wouter";
import { sh } from "#core/support/shell";
import { formatStream, type StreamName } from "../model/references.ts";
import { projectPath, streamPath } from "../paths.ts";
import { Frame } from "./frame.tsx";

const TABS = { Promotion: ["promotion"], Tags: [], History: ["history"], "Deleted tags": ["deleted"] };

interface Props {
  stream: StreamName;
  tab: keyof typeof TABS;
  children: ReactNode;
}

export function StreamFrame({ stream, tab, children }: Props) {
  const tabs = (
    <nav aria-label="Views of the stream" className="tabs">
      {Object.entries(TABS).map(([name, inside]) => (
        <Link key={name} href={streamPath(stream, ...inside)} aria-current={name === tab ? "page" : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
  return (
    <Frame title={formatStream(stream)} above={streamBreadcrumbs(stream)} tabs={tabs}>
      {children}
    </Frame>
  );
}

export function streamBreadcrumbs({ project }: StreamName): [string, string][] {
  return [
    ["Image streams", "/streams"],
    [project, projectPath(project)],
  ];
}

export function pushCommand(registry: string, repository: string): string {
  return sh`skopeo copy oci:IMAGE ${`docker://${registry}/${repository}:latest`}`;
}
