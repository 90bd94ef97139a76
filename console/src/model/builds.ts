import type { StreamTag } from "#core/kinds/stream-names";
import { compareText } from "#core/support/collections";
import { CONFIG_NAME, numberOf } from "#features/builds/names";
import type { Build, BuildConfig, BuildPhase } from "#features/builds/schema";
import type { ImageSummary } from "#features/console/schemas";
import { referencedTag } from "./references.ts";
import type { StatusLabel, Tone } from "./workloads.ts";

/** The Git commit that a build or an image was made from. */
export interface CommitSummary {
  id: string;
  message?: string;
  author?: string;
}

const TONES: Record<BuildPhase, Tone> = {
  New: "busy",
  Pending: "busy",
  Running: "busy",
  Complete: "success",
  Failed: "danger",
  Error: "danger",
  Cancelled: "plain",
};

export function buildStatus({ status }: Build): StatusLabel {
  const phase = status?.phase || "New";
  return { tone: TONES[phase], text: phase };
}

export function newestFirst(builds: Build[]): Build[] {
  const created = ({ metadata }: Build) => metadata?.creationTimestamp ?? "";
  return builds.toSorted((a, b) => compareText(created(b), created(a)) || numberOf(b) - numberOf(a));
}

export function configOf({ metadata, status }: Build): string | undefined {
  return status?.config?.name ?? metadata?.annotations?.[CONFIG_NAME];
}

export function outputOf({ metadata, spec }: Build | BuildConfig): StreamTag | undefined {
  return referencedTag(spec.output?.to, metadata?.namespace);
}

export function digestBuiltBy({ status }: Build): string | undefined {
  return status?.output?.to?.imageDigest;
}

export function commitOfBuild(build: Build | undefined): CommitSummary | undefined {
  const { commit: id, message, author } = build?.spec.revision?.git ?? {};
  return id ? { id, message, author: author?.name } : undefined;
}

/** The commit that an image's OpenShift or OCI labels name. */
export function commitOfImage(image: ImageSummary | undefined): CommitSummary | undefined {
  const label = (name: string) => image?.labels[`io.openshift.build.commit.${name}`];
  const id = label("id") ?? image?.labels["org.opencontainers.image.revision"];
  return id ? { id, message: label("message"), author: label("author")?.replace(/\s*<.*/, "") } : undefined;
}

export function headlineOf(commit: CommitSummary | undefined): string | undefined {
  return commit?.message?.split("\n")[0];
}
