import { join } from "node:path";
import { stringify } from "yaml";
import { scratchFolder } from "#core/support/testing/scratch";

/** The text of a kubeconfig whose one context, cluster and user are named "one". */
export function kubeconfig(user: object, cluster: object = {}): string {
  return stringify({
    "current-context": "one",
    contexts: [{ name: "one", context: { cluster: "one", user: "one" } }],
    clusters: [{ name: "one", cluster: { server: "https://one.example.test", ...cluster } }],
    users: [{ name: "one", user }],
  });
}

/** The same in a file, which lasts as long as the current test. */
export function kubeconfigFile(user: object, cluster?: object): string {
  return join(scratchFolder({ config: kubeconfig(user, cluster) }), "config");
}
