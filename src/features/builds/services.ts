import type { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import type { ResolveShortName } from "./inputs.ts";
import type { Build, BuildConfig } from "./schema.ts";
import type { sourceUploads } from "./uploads.ts";

/** The kept copies of the outside images that builds read. */
export interface BaseCopies {
  /** The copy to pull in place of an image, if its pull has failed or its registry does not serve it. */
  find(build: Build, image: string, hasFailed: boolean): Promise<string | undefined>;
  /** Has what a build pulled kept for its config. */
  notePull(build: Build, image: string): Promise<void>;
}

/** What the subresources and the controllers work with. */
export interface BuildServices {
  readonly context: Context;
  readonly configs: StoredObjects<BuildConfig>;
  readonly builds: StoredObjects<Build>;
  readonly uploads: ReturnType<typeof sourceUploads>;
  readonly resolveShortName: ResolveShortName;
  readonly baseCopies?: BaseCopies;
}
