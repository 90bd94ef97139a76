import { Failure, messageOf } from "#core/support/errors";
import { outputOf } from "#core/support/subprocess";

/** Where the system's own tools are, whatever the caller's PATH says. */
export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

const INSTEAD = "`berth serve` runs the registry and its APIs with no cluster.";

export async function checkMachine(): Promise<void> {
  if (process.platform !== "linux") {
    throw new ClusterUnavailable(`the local cluster needs Linux: run it in a Linux virtual machine. ${INSTEAD}`);
  }
  if (process.getuid?.() !== 0) {
    throw new ClusterUnavailable(`the local cluster needs root: run this again with sudo. ${INSTEAD}`);
  }
  const namespaces = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--mount-proc"];
  await outputOf("unshare", [...namespaces, "true"], { env: { PATH: SYSTEM_PATH } }).catch((error: unknown) => {
    throw new ClusterUnavailable(
      `the local cluster cannot make Linux namespaces here (${messageOf(error)}). ` +
        `It needs util-linux and, in a container, --privileged. ${INSTEAD}`,
    );
  });
}

/** This machine cannot run a local cluster. It is thrown before anything is changed, and says what to do. */
export class ClusterUnavailable extends Failure {
  override name = "ClusterUnavailable";
}
