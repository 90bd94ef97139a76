import { randomInt } from "node:crypto";
import { readdir, utimes } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { outputOf } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { compiled } from "#operations/cluster/commands";
import type { DataDirectory } from "#runtime/config/data-directory";
import {
  newImage,
  randomLayer,
  type TestImage,
  UnexpectedAnswer,
  type WireClient,
} from "#services/registry/testing/wire-client";
import { ServerProcess } from "./server-process.ts";

const PUSHERS = 6;
const KILL_WITHIN_MS = 150;

interface Push {
  repository: string;
  tag: string;
  image: TestImage;
  acknowledged: boolean;
}

/** Kills a server again and again during concurrent pushes, and throws at the first thing that is lost or partial. */
export async function crashRepeatedly(data: DataDirectory, kills: number, onKill?: (count: number) => void) {
  const tally = { acknowledged: 0, interrupted: 0, leftovers: 0 };
  const kept: { repository: string; tag: string; digest: string }[] = [];
  let server = await ServerProcess.start(data);
  try {
    await server.newProject("crash");
    for (let round = 1; round <= kills; round++) {
      const pushes = await pushUntilKilled(server, round);
      tally.leftovers += await ageUploads(data);
      server = await ServerProcess.start(data);
      for (const push of pushes) await checkPush(server.client, push);
      for (const { repository, tag, image, acknowledged } of pushes) {
        tally[acknowledged ? "acknowledged" : "interrupted"]++;
        if (acknowledged) kept.push({ repository, tag, digest: image.digest });
      }
      onKill?.(round);
    }
    for (const { repository, tag, digest } of kept) await requireImage(server.client, repository, tag, digest);
    await requireNothingLeftOver(data);
    return tally;
  } finally {
    await server.stop();
  }
}

/** The kill comes at a random moment after the first acknowledgement, so that each round has something to lose. */
async function pushUntilKilled(server: ServerProcess, round: number): Promise<Push[]> {
  const pushes: Push[] = [];
  const shared = randomLayer(50_000);
  let killing: Promise<unknown> | undefined;
  async function pushOn(): Promise<never> {
    for (;;) {
      const image = newImage([shared, randomLayer(randomInt(2 ** randomInt(8, 21)))]);
      const push = {
        repository: `crash/app-${randomInt(3)}`,
        tag: `${round}.${pushes.length}`,
        image,
        acknowledged: false,
      };
      pushes.push(push);
      await server.client.push(push.repository, image, push.tag);
      push.acknowledged = true;
      killing ??= pause(randomInt(KILL_WITHIN_MS)).then(() => server.stop("SIGKILL"));
    }
  }
  const endings = await Promise.all(Array.from({ length: PUSHERS }, () => pushOn().catch((error: unknown) => error)));
  await killing;
  const refusal = killing ? endings.find((error) => error instanceof UnexpectedAnswer) : endings[0];
  if (refusal) throw refusal;
  return pushes;
}

/** An interrupted push may be there or not, but no part of it may be damaged, nor its tag apart from its image. */
async function checkPush(client: WireClient, { repository, tag, image, acknowledged }: Push): Promise<void> {
  const isThere = async (reference: string) =>
    (await client.send("HEAD", `${repository}/manifests/${reference}`)).status !== 404;
  if (acknowledged || (await isThere(tag)) || (await isThere(image.digest)))
    return requireImage(client, repository, tag, image.digest);
  for (const { digest, bytes } of image.blobs) {
    const { status, body } = await client.send("GET", `${repository}/blobs/${digest}`);
    if (status !== 404 && !body.equals(bytes)) throw new Error(`${repository} shows a partial ${digest}`);
  }
}

async function requireImage(client: WireClient, repository: string, tag: string, digest: string): Promise<void> {
  if ((await client.pull(repository, tag)) !== digest) throw new Error(`${repository}:${tag} is another image`);
}

/** Makes the open uploads look long abandoned, and counts them. */
async function ageUploads(data: DataDirectory): Promise<number> {
  const names = await readdir(data.path("store", "uploads"));
  for (const name of names) await utimes(join(data.path("store", "uploads"), name), 0, 0);
  return names.length;
}

async function requireNothingLeftOver(data: DataDirectory): Promise<void> {
  const fsck = [compiled("cli/main.js"), "fsck", "--data", data.root, "-o", "json"];
  const { checked } = JSON.parse(await outputOf(process.execPath, fsck));
  const filesIn = async (folder: string) =>
    (await readdir(data.path("store", folder), { recursive: true, withFileTypes: true })).filter((entry) =>
      entry.isFile(),
    ).length;
  await waitFor(
    "the leftovers to go",
    async () => (await filesIn("uploads")) === 0 && (await filesIn("blobs")) === checked.blobs,
  );
}
