import { ProgressBar } from "#core/support/progress-bar";
import { DataDirectory } from "#runtime/config/data-directory";
import type { StoreCheckStatus } from "#services/registry/store-check-schema";
import { type ClientOptions, clientCommand, withClient } from "./client-command.ts";
import { examples } from "./command.ts";
import { count, formatBytes, printable, report } from "./output.ts";

type Amounts = StoreCheckStatus["checked"];

interface Findings extends Pick<StoreCheckStatus, "problems" | "checked"> {
  ok: boolean;
}

/** For the progress bar, what an image or a blob costs apart from its bytes. */
const BYTES_PER_ITEM = 256 * 1024;

export const fsck = clientCommand("fsck", "check the tables against the blobs and their digests", { byProject: false })
  .addHelpText("after", examples("berth fsck --data /srv/berth"))
  .action(async (options: ClientOptions) => {
    const findings = (await checkDirectly(options)) ?? (await checkThroughServer(options));
    report(options, findings, describe);
    if (!findings.ok) process.exitCode = 1;
  });

/** Checks the store's files directly. Undefined unless the flags name a data directory from which no server runs. */
async function checkDirectly(options: ClientOptions): Promise<Findings | undefined> {
  if (options.server || options.kubeconfig || options.context) return undefined;
  const { withIdleStore } = await import("#runtime/config/idle-store");
  const { answerStoreCheck } = await import("#services/registry/store-check");
  const { findStorage, seenFromHost } = await import("#operations/cluster/storage");
  const data = new DataDirectory(options.data);
  const storage = () => findStorage(data).then(seenFromHost);
  return withIdleStore(data, storage, (store, bytes) => checkAllPages((from) => answerStoreCheck(store, bytes, from)));
}

async function checkThroughServer(options: ClientOptions): Promise<Findings> {
  const { ask } = await import("#features/retention/client");
  const { StoreChecks } = await import("#services/registry/store-check-schema");
  return withClient(options, (client) => checkAllPages((from) => ask(client, StoreChecks, { from })));
}

async function checkAllPages(step: (from: string | undefined) => Promise<StoreCheckStatus>): Promise<Findings> {
  const effort = ({ images, blobs, bytes }: Amounts) => (images + blobs) * BYTES_PER_ITEM + bytes;
  const bar = new ProgressBar();
  const checked: Amounts = { images: 0, blobs: 0, bytes: 0 };
  const problems: Findings["problems"] = [];
  let status: StoreCheckStatus | undefined;
  let total = checked;
  try {
    do {
      status = await step(status?.next);
      total = status.total ?? total;
      problems.push(...status.problems);
      for (const amount of ["images", "blobs", "bytes"] as const) checked[amount] += status.checked[amount];
      bar.show(effort(checked) / (effort(total) || 1), `${formatBytes(checked.bytes)} of ${formatBytes(total.bytes)}`);
    } while (status.next);
  } finally {
    bar.end();
  }
  return { ok: problems.length === 0, checked, problems };
}

function describe({ checked, problems }: Findings): string {
  const lines = problems.flatMap(({ kind, digest, why, images }) => [
    `${kind} ${digest}: ${why}`,
    ...images.map(({ image, tags, inTrash }) => {
      const note = inTrash ? "in the trash" : tags.length > 0 && `tagged ${tags.join(", ")}`;
      return `  affects ${image}${note ? ` (${note})` : ""}`;
    }),
  ]);
  const scope = `${count(checked.images, "image")} and ${count(checked.blobs, "blob")} (${formatBytes(checked.bytes)})`;
  const verdict = problems.length > 0 ? count(problems.length, "problem") : "no problems";
  return [...lines.map(printable), `Checked ${scope}: ${verdict}.`].join("\n");
}
