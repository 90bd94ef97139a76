import { Site } from "../support/site.ts";

export const NFS_PORT = 2049;

/** Every file uses this one, since a first start takes minutes. */
// biome-ignore lint/suspicious/noTemplateCurlyInString: the systemd of `--suite forky` would take it for a variable.
export const site = new Site("/root/${data}");

export function up(): Promise<string> {
  return site.berth("up", "--isolated", "--host-port", String(NFS_PORT));
}
