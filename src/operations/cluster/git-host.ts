import { existsSync } from "node:fs";
import type { DataDirectory } from "#runtime/config/data-directory";
import { GATEWAY } from "./addresses.ts";
import { BUILD_PROGRAMS } from "./programs/catalogue.ts";
import { findProgram } from "./programs/ensure.ts";
import type { PartSpec } from "./supervisor/protocol.ts";

/** Serves the data directory's repositories, if it has any, to the cluster alone and for reading only. */
export async function gitHostParts(data: DataDirectory): Promise<PartSpec[]> {
  const git = existsSync(data.path("git")) && (await findProgram(BUILD_PROGRAMS.git));
  if (!git) return [];
  const daemon = ["daemon", "--reuseaddr", "--export-all", `--listen=${GATEWAY}`, `--base-path=${data.path("git")}`];
  // Git distrusts a repository of another user, such as the one who called sudo.
  return [{ name: "git", command: [git.path, "-c", "safe.directory=*", ...daemon] }];
}
