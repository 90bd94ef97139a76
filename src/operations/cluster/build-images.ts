import type { Progress } from "#core/support/progress";
import { type BuildImages, buildImages } from "#operations/platform/build-images/index";
import type { OciImage } from "#operations/platform/image";
import type { ImagePrograms } from "#operations/platform/recipes";
import { ClusterUnavailable } from "./machine.ts";
import { BUILD_PROGRAMS } from "./programs/catalogue.ts";
import { ensurePrograms, isFallbackVersion } from "./programs/ensure.ts";
import type { Program } from "./programs/spec.ts";

const OLDER_BUILDAH =
  `warning: Builds use a Buildah older than ${BUILD_PROGRAMS.buildah.version?.atLeast}, and refuse what is unsafe with it, such as RUN --mount. ` +
  "Install micromamba to get a current one.";

/** Makes those images for builds that this machine has the programs for. Only builds need them. */
export async function imagesForBuilds(
  basePrograms: ImagePrograms,
  builderOverride: OciImage | undefined,
  progress: Progress,
): Promise<BuildImages> {
  try {
    const { gitLfs: _, ...needed } = BUILD_PROGRAMS;
    const programs = await ensurePrograms(needed, progress);
    const gitLfs = builderOverride ? undefined : await gitLfsIfObtainable(progress);
    if (!builderOverride && (await isFallbackVersion(programs.buildah, BUILD_PROGRAMS.buildah)))
      progress(OLDER_BUILDAH);
    return await buildImages({ ...basePrograms, ...programs, gitLfs }, builderOverride, progress);
  } catch (error) {
    if (!(error instanceof ClusterUnavailable)) throw error;
    const loss = builderOverride
      ? "There will be no nodejs image"
      : "Builds will wait until Berth has its builder image";
    progress(`warning: ${loss}: ${error.message}`);
    return { builder: builderOverride };
  }
}

async function gitLfsIfObtainable(progress: Progress): Promise<Program | undefined> {
  const found = await ensurePrograms({ gitLfs: BUILD_PROGRAMS.gitLfs }, progress).catch((error: unknown) => {
    if (!(error instanceof ClusterUnavailable)) throw error;
    progress(`warning: A build of a repository with files in Git LFS will fail: ${error.message}`);
  });
  return found?.gitLfs;
}
