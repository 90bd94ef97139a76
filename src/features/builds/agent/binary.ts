import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { OrderSource } from "../pod/order.ts";
import { ARCHIVE_LIMITS, unpack } from "./archive.ts";
import { save } from "./download.ts";
import { refusePointers } from "./lfs.ts";
import { clearPath } from "./paths.ts";
import { callServer } from "./server.ts";
import type { Workspace } from "./workspace.ts";

export async function fetchBinary(workspace: Workspace, { asFile }: NonNullable<OrderSource["binary"]>): Promise<void> {
  workspace.log.say(`Receiving the source as ${asFile ? `the file ${asFile}` : "an archive"}`);
  const upload = join(workspace.scratch, "upload");
  await callServer(workspace, "upload", undefined, (reply) => save(reply, upload, ARCHIVE_LIMITS.bytes));
  await (asFile ? rename(upload, await clearPath(workspace.source, asFile)) : unpack(upload, workspace.source));
  await rm(upload, { force: true });
  await refusePointers(workspace);
}
