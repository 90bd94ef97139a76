import type { KubeClient } from "#core/kube/client";
import type { WaitOptions } from "#core/support/wait";

/** What the steps of one command share. */
export interface Errand {
  kube: KubeClient;
  wait: WaitOptions;
  progress(line: string): void;
}
