import type { KubeClient } from "#core/kube/client";
import type { WaitOptions } from "#core/support/wait";

/** What the steps of one `berth install` or `berth uninstall` share. */
export interface InstallContext {
  kube: KubeClient;
  wait: WaitOptions;
  progress(line: string): void;
}
