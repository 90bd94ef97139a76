import { loadKubeconfig, parseKubeconfig } from "#core/kube/kubeconfig";
import { UsageError } from "#core/support/errors";
import { readUserFile } from "#core/support/files";
import { isJsonObject } from "#core/support/json";

const FLATTEN = "Put its files in with `kubectl config view --minify --flatten`";
const USE_A_TOKEN = "Give it a `token`, such as a service account's";

/** The fields that name something on this machine, and what to do instead. */
const LOCAL_FIELDS = {
  cluster: { "certificate-authority": FLATTEN },
  user: { "client-certificate": FLATTEN, "client-key": FLATTEN, tokenFile: USE_A_TOKEN, exec: USE_A_TOKEN },
};

/** Refuses a further cluster's kubeconfig that names a local file or program, which the server's pod would lack. */
export async function requireSelfContained({ name, kubeconfig }: { name: string; kubeconfig: string }): Promise<void> {
  // A kubeconfig that the server could not load fails here, and not in its pod.
  await loadKubeconfig(kubeconfig);
  const file = parseKubeconfig(await readUserFile(kubeconfig, "the kubeconfig"), kubeconfig);
  const fieldsOf = (section: string, wanted: unknown) => {
    const entries = [file[`${section}s`]].flat().filter(isJsonObject);
    const fields = entries.find((entry) => String(entry.name) === String(wanted))?.[section];
    return isJsonObject(fields) ? fields : {};
  };
  const context = fieldsOf("context", file["current-context"]);
  for (const [section, local] of Object.entries(LOCAL_FIELDS)) {
    const fields = fieldsOf(section, context[section]);
    for (const [field, advice] of Object.entries(local)) {
      if (!fields[field] || fields[`${field}-data`]) continue;
      throw new UsageError(
        `clusters: the kubeconfig of ${name}, ${kubeconfig}, uses "${field}", which the server's pod would lack. ${advice}.`,
      );
    }
  }
}
