import type { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import type { ResolveShortName } from "./inputs.ts";
import type { Build, BuildConfig } from "./schema.ts";
import type { sourceUploads } from "./uploads.ts";

/** What the subresources and the controllers work with. */
export interface BuildServices {
  readonly context: Context;
  readonly configs: StoredObjects<BuildConfig>;
  readonly builds: StoredObjects<Build>;
  readonly uploads: ReturnType<typeof sourceUploads>;
  readonly resolveShortName: ResolveShortName;
}
