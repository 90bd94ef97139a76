import { newBuild, numberedMetadata } from "../generate.ts";
import type { Build, BuildConfig, BuildConfigSpec, BuildPhase } from "../schema.ts";

export const NOW = Date.UTC(2030, 0);
export const GIT = { uri: "https://git.example.test/web.git" };

/** The config team/web: a Docker build of a repository, unless `spec` says otherwise. */
export function configWith(spec: Partial<BuildConfigSpec> = {}): BuildConfig {
  return {
    metadata: { namespace: "team", name: "web" },
    spec: { source: { git: GIT }, strategy: { dockerStrategy: {} }, ...spec },
  };
}

/** A build of such a config. */
export function buildIn(phase: BuildPhase, number = 1, spec: Partial<BuildConfigSpec> = {}): Build {
  const config = configWith(spec);
  const build = newBuild({ ...numberedMetadata(config, number), uid: `uid-${number}` }, config.spec, config, NOW);
  return { ...build, status: { ...build.status, phase } };
}
