import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import type { Config } from "#runtime/config/config";

/** How long images, tag history and the trash are kept in one repository. */
export type RetentionPolicy = Pick<RetentionSettings, "keepYoungerThan" | "keepTagRevisions" | "trash">;

/** The `retention` section of the configuration. */
export type RetentionSettings = Config["retention"];

/** Each key comes from the first that sets it: the request, the stream's override, its project's, the defaults. */
export function policyFor(
  settings: RetentionSettings,
  repository: RepositoryName,
  asked: Partial<RetentionPolicy>,
): RetentionPolicy {
  const { overrides } = settings;
  const sources = [asked, overrides[formatRepository(repository)], overrides[repository.project]];
  const first = <K extends keyof RetentionPolicy>(key: K) =>
    sources.map((source) => source?.[key]).find((value) => value !== undefined) ?? settings[key];
  return {
    keepYoungerThan: first("keepYoungerThan"),
    keepTagRevisions: first("keepTagRevisions"),
    trash: first("trash"),
  };
}
