import { Failure } from "#core/support/errors";
import { imagesForBuilds } from "#operations/cluster/build-images";
import { IMAGE_PROGRAMS, ROUTER_PROGRAMS } from "#operations/cluster/programs/catalogue";
import { ensurePrograms } from "#operations/cluster/programs/ensure";
import { ownImage, pushOwnImage } from "#operations/install/own-image";
import type { InstallImages } from "#operations/install/verify";
import { probeImage } from "#operations/platform/recipes";
import type { Config } from "#runtime/config/config";
import { progress } from "./output.ts";

// The images that `berth install` makes of this machine's programs.

function programs() {
  if (process.platform !== "linux")
    throw new Failure("Berth's images are made of this machine's programs, so this needs Linux");
  return ensurePrograms({ ...IMAGE_PROGRAMS, ...ROUTER_PROGRAMS }, progress);
}

/** Pushes Berth's image, and returns its name by digest. `onNodes` is the nodes' name for it, if that differs. */
export async function publishOwnImage(target: string, onNodes: string | undefined, config: Config): Promise<string> {
  const image = await ownImage(await programs(), progress);
  progress(`Pushing Berth's image to ${target}`);
  await pushOwnImage(image, target, config);
  return `${(onNodes ?? target).replace(/@.*/, "")}@${image.digest}`;
}

export async function platformImages(): Promise<InstallImages> {
  const found = await programs();
  return { probe: await probeImage(found), forBuilds: await imagesForBuilds(found, undefined, progress) };
}
