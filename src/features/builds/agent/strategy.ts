import type { Buildah } from "./buildah.ts";
import type { Origin } from "./git.ts";
import type { InputFile } from "./inputs.ts";
import type { SecretAccess } from "./secret-access.ts";
import type { Steps } from "./steps.ts";
import type { Variables } from "./variables.ts";
import type { Workshop } from "./workshop.ts";

/** What a strategy makes an image of, once the source is there. */
export interface Materials {
  shop: Workshop;
  steps: Steps;
  buildah: Buildah;
  /** The real path of the context directory. */
  context: string;
  origin: Origin;
  files: InputFile[];
  secrets: SecretAccess;
  env: Variables;
  buildArgs: Variables;
}
